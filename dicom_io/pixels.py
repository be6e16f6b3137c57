"""Decodes pixel data. Run as a program, it is the process in which the native decoders work.

GDCM aborts on some damaged streams, which would take the whole exam down with the one file.
"""

from __future__ import annotations

import io
import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels import pixel_array
from pydicom.uid import RLELossless, UncompressedTransferSyntaxes

DECODED_IN_PYTHON = (*UncompressedTransferSyntaxes, RLELossless)
LIMIT_S, LIMIT_BYTES = 120, 4 * 2**30
"""For one file. A compressed stream states its own size, which need not be the one that the header was checked for."""


def decode(headers: Mapping[Path, Dataset]) -> dict[Path, np.ndarray]:
    """Stored values as (frames, rows, columns). A file that does not decode is left out."""
    syntaxes = {path: header.file_meta.get("TransferSyntaxUID") for path, header in headers.items()}
    native = [path for path, syntax in syntaxes.items() if syntax not in DECODED_IN_PYTHON]
    decoded = dict(zip(native, _decode_apart(native), strict=True))
    decoded |= {path: _pixels(header) for path, header in headers.items() if path not in decoded}
    return {path: pixels for path, pixels in decoded.items() if pixels is not None}


def _pixels(header: Dataset) -> np.ndarray | None:
    with suppress(Exception):  # each decoder fails in its own way
        pixels = pixel_array(header).reshape(int(header.get("NumberOfFrames") or 1), header.Rows, header.Columns)
        del header.PixelData  # the header outlives the reading
        return pixels
    return None


def _decode_apart(paths: Sequence[Path]) -> list[np.ndarray | None]:
    """One process serves every file. If it dies, the file that it was on is lost and another takes the rest."""
    decoded: list[np.ndarray | None] = []
    while len(decoded) < len(paths):
        run = subprocess.run(
            [sys.executable, "-P", __file__],
            input=pickle.dumps([str(path) for path in paths[len(decoded) :]]),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # the decoders' complaints can quote the file
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread would count against LIMIT_BYTES
        )
        if not run.stdout:
            raise RuntimeError(f"The decoder did not start (exit status {run.returncode}).")
        answers = io.BytesIO(run.stdout)
        pickle.load(answers)
        try:
            while len(decoded) < len(paths):
                decoded.append(pickle.load(answers))
        except (EOFError, pickle.UnpicklingError):
            decoded.append(None)
    return decoded


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # a decoder's own printing must not mix with the answers
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (LIMIT_BYTES, LIMIT_BYTES))
        pickle.dump("ready", answers)
        for path in pickle.load(sys.stdin.buffer):
            answers.flush()
            signal.alarm(LIMIT_S)
            pickle.dump(_pixels(dcmread(path)), answers)


if __name__ == "__main__":
    _serve()
