"""Slice-to-volume reconstruction of the fetal brain. Knows nothing of DICOM; coordinates are RAS millimetres."""
