"""The DICOM node: listener, job table, rules, workers and delivery, and the command line."""
