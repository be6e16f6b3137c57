"""DICOM networking: the listener, and calls to other nodes."""
