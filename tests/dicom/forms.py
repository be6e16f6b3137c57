"""An exam in each vendor's form and each transfer syntax, made without the product's writer."""

import io
import subprocess
from copy import deepcopy
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from tests.dicom.files import image
from tests.helpers import system_tool

UNNAMED = {"SequenceName": None}
CLASSIC = {
    "siemens": {"EchoTrainLength": 134, "ImageType": ["ORIGINAL", "PRIMARY", "M", "NORM", "DIS2D"]},
    "ge": UNNAMED | {"EchoTrainLength": 1, "ScanOptions": ["FAST_GEMS", "SS_GEMS"]},
    "philips": {"SequenceName": "TSE", "SeriesDescription": "T2W_SSh", "RescaleSlope": 0.5, "RescaleIntercept": -4},
    "canon": {"SequenceName": "FASE+90"},
    "united-imaging": {"SequenceName": "ssfse"},
}
ENHANCED = {"siemens-enhanced": "siemens", "philips-enhanced": "philips", "legacy-converted": "ge"}
FORMS = (*CLASSIC, *ENHANCED)
MACROS = {
    "PlanePositionSequence": ["ImagePositionPatient"],
    "PlaneOrientationSequence": ["ImageOrientationPatient"],
    "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness", "SpacingBetweenSlices"],
    "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
}
SEQUENCE = ["ScanningSequence", "SequenceName", "ScanOptions", "EchoTime", "EchoTrainLength", "AcquisitionTime"]
DCMTK = {
    "implicit": ["dcmconv", "+ti"],
    "big-endian": ["dcmconv", "+tb"],
    "rle": ["dcmcrle"],
    "jpeg-lossless": ["dcmcjpeg", "+e1"],
    "jpeg-lossless-any-predictor": ["dcmcjpeg", "+el"],
    "jpeg-ls": ["dcmcjpls"],
}
SYNTAXES = (*DCMTK, "jpeg-2000")


def item(**attributes):
    dataset = Dataset()
    dataset.update({keyword: value for keyword, value in attributes.items() if value is not None})
    return dataset


def as_enhanced(images, shared=(), legacy=False):
    """Classic images as one file. The `shared` macros are stated once; geometry and contrast leave the top level."""
    whole, first = deepcopy(images[0]), images[0]
    for keyword in [*SEQUENCE, *(keyword for keywords in MACROS.values() for keyword in keywords)]:
        whole.pop(keyword, None)
    common, frames = Dataset(), []
    for number, source in enumerate(images):
        time = source.get("AcquisitionTime")
        # The indices run against the frames, as they do in some real files.
        content = item(FrameAcquisitionDateTime=time and f"20200101{time}", DimensionIndexValues=len(images) - number)
        content.update(item(TemporalPositionIndex=source.get("TemporalPositionIdentifier")))
        frames.append(item(FrameContentSequence=[content], MRImageFrameTypeSequence=[item(FrameType=source.ImageType)]))
        for macro, keywords in MACROS.items():
            setattr(common if macro in shared else frames[-1], macro, [item(**{k: source.get(k) for k in keywords})])
    if legacy:
        whole.SOPClassUID = uid.LegacyConvertedEnhancedMRImageStorage
        common.UnassignedSharedConvertedAttributesSequence = [item(**{key: first.get(key) for key in SEQUENCE})]
    else:
        whole.SOPClassUID, whole.PulseSequenceName = uid.EnhancedMRImageStorage, first.get("SequenceName")
        whole.EchoPulseSequence = "SPIN"
        common.MREchoSequence = [item(EffectiveEchoTime=float(first.EchoTime))]
        common.MRTimingAndRelatedParametersSequence = [item(EchoTrainLength=first.get("EchoTrainLength"))]
    whole.SharedFunctionalGroupsSequence, whole.PerFrameFunctionalGroupsSequence = [common], frames
    whole.NumberOfFrames, whole.PixelData = len(images), b"".join(source.PixelData for source in images)
    whole.SOPInstanceUID = uid.generate_uid()
    return whole


def in_form(stacks, form, **attributes):
    vendor, datasets = ENHANCED.get(form, form), []
    for number, stack in enumerate(stacks, 1):
        images = [_slice(stack, index, number, vendor, attributes) for index in range(len(stack.pixels))]
        shared = ["PlaneOrientationSequence", "PixelMeasuresSequence"] if vendor != "siemens" else []
        datasets += [as_enhanced(images, shared, form == "legacy-converted")] if form in ENHANCED else images
    return datasets


def _slice(stack, index, number, vendor, attributes):
    def lps(vectors):
        return [f"{value:.6f}" for value in (vectors * [-1, -1, 1]).ravel()]

    acquired = datetime(2020, 1, 1, 10, number) + timedelta(seconds=int(stack.shots[index]) * (vendor == "siemens"))
    own = {
        "ImagePositionPatient": lps(stack.origins_mm[index]),
        "ImageOrientationPatient": lps(stack.steps_mm / stack.pixel_mm[:, None]),
        "PixelSpacing": [f"{size:.6f}" for size in stack.pixel_mm[::-1]],
        "SliceThickness": f"{stack.thickness_mm:.3f}",
        "InstanceNumber": len(stack.pixels) - index if vendor == "philips" else index + 1,
        "AcquisitionTime": acquired.strftime("%H%M%S"),
    }
    dataset = image(series=number, **CLASSIC[vendor] | own | attributes)
    stored = (stack.pixels[index] - dataset.get("RescaleIntercept", 0)) / dataset.get("RescaleSlope", 1)
    dataset.set_pixel_data(stored.astype(np.int16 if vendor == "ge" else np.uint16), "MONOCHROME2", 16)
    return dataset


def seen_from_behind(stack):
    """The same pixels at the same places, with the normal and the order of the slices reversed."""
    return replace(
        stack,
        pixels=stack.pixels[::-1, :, ::-1],
        origins_mm=stack.origins_mm[::-1] + (stack.pixels.shape[2] - 1) * stack.steps_mm[0],
        steps_mm=stack.steps_mm * [[-1], [1]],
        times_s=stack.shots[::-1].astype(float),
    )


def on_her_side(stack):
    quarter_turn = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    return replace(stack, origins_mm=stack.origins_mm @ quarter_turn, steps_mm=stack.steps_mm @ quarter_turn)


def recode(path, syntax):
    """In place, by dcmtk; it has no JPEG 2000, so that is Pillow's OpenJPEG, for unsigned pixels."""
    if syntax in DCMTK:
        subprocess.run([system_tool(DCMTK[syntax][0]), *DCMTK[syntax][1:], path, path], check=True)
        return
    dataset, streams = pydicom.dcmread(path), []
    for frame in dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns):
        Image.fromarray(frame).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
        streams.append(stream.getvalue())
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = uid.JPEG2000Lossless, encapsulate(streams)
    dataset["PixelData"].VR = "OB"
    dataset.save_as(path)
