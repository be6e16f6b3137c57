"""Slice-to-volume reconstruction of the fetal brain. Knows nothing of DICOM; coordinates are RAS millimetres."""

__version__ = "0.1.0"
RESEARCH_USE = "Research software, not a cleared medical device."
