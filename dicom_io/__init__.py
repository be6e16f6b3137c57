"""DICOM files to stacks, and volumes to derived series. DICOM is LPS; everything handed on is RAS."""
