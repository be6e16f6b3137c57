"""What the node keeps: files on disk, and the job table that is the truth about them."""
