"""The fields of the forms for rules and destinations."""

from __future__ import annotations

from typing import get_args

from dicom_io.planes import PLANES
from pacs_node.config import Config
from pacs_node.console.forms.fields import Field, Group
from reconstruction.result import Grade
from reconstruction.settings import VOXELS_MM, PoseModel

_PATTERNS = "One a line, as Keyword: pattern, with * and ? as wildcards."


def rule_layout(config: Config) -> list[Group]:
    listener = config.listener
    rule = [
        Field("name", "Name", required=True),
        Field("send_to", "Send to", "ticks", options=list(config.destinations), required=True),
    ]
    exams = [
        Field("match.callers", "Calling AE title", "ticks", "None ticked means any.", listener.titles),
        Field("match.called", "Called AE title", "ticks", "None ticked means any.", listener.called_titles),
        Field("match.attributes", "Attributes that must match", "patterns", _PATTERNS, (), "StudyDescription: *fetal*"),
        Field("match.unless", "Attributes that must not match", "patterns", "Repeat a keyword for several patterns."),
        Field("fetal_only", "Set aside exams of male patients and young children", "flag"),
    ]
    series = [
        Field("series.include", "Use only series with", "patterns", "Empty means every single-shot T2 series."),
        Field("series.exclude", "Leave out series with", "patterns", _PATTERNS, (), "SeriesDescription: *body*"),
    ]
    timing = [
        Field("quiet_seconds", "Quiet time (s)", "number", "The exam is complete after this long with no new image."),
        Field("deadline_seconds", "Deadline (s)", "number", "It runs this long after its first image at the latest."),
        Field("priority", "Priority", "number", "Higher runs first."),
        Field("queue", "Queue", help="Which workers take the job."),
    ]
    engine = [
        Field("reconstruction.pose_model", "Pose model", "choice", options=get_args(PoseModel)),
        Field("reconstruction.voxel_mm", "Voxel size (mm)", "number", f"From {VOXELS_MM[0]} to {VOXELS_MM[1]}."),
        Field("reconstruction.refine", "Refine poses against the acquired pixels", "flag"),
        Field("reconstruction.interpolate", "Complete the volume with the U-Net", "flag"),
    ]
    output = [
        Field("outputs.planes", "Planes", "ticks", options=PLANES, required=True),
        Field("send_verdicts", "Send without review", "ticks", "Any other verdict is held.", get_args(Grade)),
        Field("outputs.support_map", "Add the support map", "flag"),
        Field("outputs.without_unet", "Add the volume without the U-Net", "flag"),
        Field("notices", "Send a notice when a volume is held, has failed or is in doubt", "flag"),
    ]
    return [
        Group("Rule", "What it is called, and where its results go.", rule),
        Group("Exams", "An exam follows the first rule that any of its images matches.", exams),
        Group("Series", "Which of the exam's series are reconstructed.", series),
        Group("Timing", "When an exam counts as complete, and when its turn comes.", timing),
        Group("Reconstruction", "The defaults suit nearly every exam.", engine),
        Group("Output", "What the destinations receive.", output),
    ]


_TLS = Group(
    "TLS",
    "Optional. Paths of PEM files on the node.",
    [
        Field("tls.authority", "Trusted authority", help="It signed the destination's certificate."),
        Field("tls.certificate", "Client certificate", help="If the destination asks for one."),
        Field("tls.key", "Client key"),
    ],
)
_DICOM = [
    Field("ae_title", "AE title", required=True),
    Field("host", "Host", required=True),
    Field("port", "Port", "number", required=True),
    Field("commitment", "Wait for storage commitment", "flag"),
    Field("commitment_seconds", "Send again if not confirmed within (s)", "number"),
]
_WEB = [
    Field("url", "Base URL", example="https://pacs.example/dicom-web", required=True),
    Field("username", "User name"),
    Field("password_file", "Password file", help="A file on the node. The password itself is never shown here."),
    Field("token_file", "Token file", help="For a bearer token, in place of a password."),
]
DESTINATION_LAYOUTS = {
    "dicom": [Group("DICOM", "Sent by C-STORE.", _DICOM), _TLS],
    "dicomweb": [Group("DICOMweb", "Sent by STOW-RS.", _WEB), _TLS],
    "folder": [
        Group("Folder", "Written as DICOM files.", [Field("folder", "Existing folder on the node", required=True)])
    ],
}
