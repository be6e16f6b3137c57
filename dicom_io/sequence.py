"""Tells single-shot T2 images from everything else in an exam, by their headers."""

from __future__ import annotations

import re
from contextlib import suppress

from pydicom import Dataset
from pydicom.uid import EnhancedMRImageStorage, LegacyConvertedEnhancedMRImageStorage, MRImageStorage

from dicom_io import SOFTWARE
from dicom_io.enhanced import FrameAttributes, frames_of
from reconstruction.errors import InputError

MR_CLASSES = (MRImageStorage, EnhancedMRImageStorage, LegacyConvertedEnhancedMRImageStorage)
SEQUENCE_NAMES = ("SequenceName", "PulseSequenceName", "ScanOptions")
PROTOCOL_NAMES = ("SeriesDescription", "ProtocolName")
SINGLE_SHOT_NAMES = re.compile(r"haste|h2d1|ss[-_ ]?[ft]se|ss_gems|(?<![a-z])(ssh|fase)(?![a-z])", re.IGNORECASE)
SINGLE_SHOT_ECHOES = 60
"""Multi-shot trains are under 40 echoes long. GE writes 1 for a single shot, so there the names decide."""
ECHO_MS = (50, 400)
"""Shorter is not T2-weighted. Longer shows fluid alone, as in cholangiography."""
THICKEST_MM = 8
MOST_FRAMES = 4096
"""In one file. A real one holds a stack, or a few dozen repeats of it."""
NOT_MAGNITUDE = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}

OWN_OUTPUT, NOT_MR = "it is this software's own output", "it is not an MR image"
LOCALISER, DAMAGED_HEADER = "it is a localiser or a thick slab", "its header is damaged"


class UnusableFileError(InputError):
    """Costs that file, and never the exam. The message is the reason."""


def may_be_input(header: Dataset) -> bool:
    """Whether it does go into a reconstruction also depends on its pixels and on the rest of its series."""
    return reason_to_skip(header) is None


def is_own_output(header: Dataset) -> bool:
    with suppress(Exception):  # pydicom parses lazily, and its errors have no common type
        return header.get("ManufacturerModelName") == SOFTWARE and "DERIVED" in header.get("ImageType", ())
    return False


def reason_to_skip(header: Dataset) -> str | None:
    """None for a file with at least one frame of single-shot T2."""
    try:
        if reason := reason_to_skip_object(header):
            return reason
        check_frames(header)
        reason = DAMAGED_HEADER
        for frame in frames_of(header):
            if (reason := reason_to_skip_frame(frame)) is None:
                break
    except UnusableFileError as error:
        return str(error)
    except Exception:  # as above
        return DAMAGED_HEADER
    return reason


def reason_to_skip_object(header: Dataset) -> str | None:
    if is_own_output(header):
        return OWN_OUTPUT
    return None if header.get("SOPClassUID") in MR_CLASSES else NOT_MR


def check_frames(header: Dataset) -> int:
    """The number of frames, once it is known to be within the limit and to agree with the functional groups."""
    if (count := int(header.get("NumberOfFrames") or 1)) > MOST_FRAMES:
        raise UnusableFileError(f"it is too large: the limit is {MOST_FRAMES:,} frames in a file")
    if count != len(header.get("PerFrameFunctionalGroupsSequence", [header])):
        raise UnusableFileError("it does not describe each of its frames")
    return count


def reason_to_skip_frame(frame: FrameAttributes) -> str | None:
    kinds = frame.words("FrameType", "ImageType")
    if "DERIVED" in kinds:
        return "it is a derived image"
    if "LOCALIZER" in kinds or float(frame.get("SliceThickness") or 0) > THICKEST_MM:
        return LOCALISER
    if (kinds | frame.words("ComplexImageComponent")) & NOT_MAGNITUDE:
        return "it is not a magnitude image"
    if "MOSAIC" in kinds or not _is_t2_spin_echo(frame) or not _is_single_shot(frame):
        return "it is not single-shot T2"
    if frame.get("PhotometricInterpretation") not in ("MONOCHROME2", None):
        return "it is in colour or inverted grey"
    return None


def _is_t2_spin_echo(frame: FrameAttributes) -> bool:
    echo_ms = float(frame.get("EffectiveEchoTime", "EchoTime") or 0)
    return not (
        (echo_ms and not ECHO_MS[0] <= echo_ms <= ECHO_MS[1])
        or frame.words("ScanningSequence") & {"IR", "EP", "GR"}
        or frame.get("EchoPulseSequence") == "GRADIENT"
        or "YES" in (frame.get("EchoPlanarPulseSequence"), frame.get("InversionRecovery"))
        or frame.get("MRAcquisitionType") == "3D"
        or "DIFFUSION" in frame.words("FrameType", "ImageType") | frame.words("AcquisitionContrast")
    )


def _is_single_shot(frame: FrameAttributes) -> bool:
    """SegmentedKSpaceTraversal is no help: Siemens writes SINGLE for sequences of many shots."""
    if int(frame.get("EchoTrainLength", "RFEchoTrainLength") or 0) >= SINGLE_SHOT_ECHOES:
        return True
    names = [str(frame.get(keyword) or "") for keyword in (*SEQUENCE_NAMES, *PROTOCOL_NAMES)]
    with suppress(KeyError):  # by creator, since a PACS may renumber private blocks
        names.append(str(frame.header.private_block(0x0019, "GEMS_ACQU_01")[0x9C].value))
    return bool(SINGLE_SHOT_NAMES.search(" ".join(names)))
