"""DICOM files to stacks, and volumes to derived series. DICOM is LPS; everything handed on is RAS."""

SOFTWARE = "fetal-svr"
"""The manufacturer and model of every object that we write."""
