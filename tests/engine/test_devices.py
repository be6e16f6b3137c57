import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from reconstruction import pipeline
from reconstruction.models import CPU, NETWORKS
from reconstruction.pipeline import reconstruct
from tests.engine.pretend_gpu import AWAY, PretendGpu, send_away
from tests.helpers import sample


def away(models):
    return replace(models, **{name: send_away(copy.deepcopy(getattr(models, name))) for name in NETWORKS}, device=AWAY)


def test_the_engine_stays_on_its_device_and_gives_the_same_volume_with_the_torch_kernels(result, phantom, models):
    moved = away(models)
    with PretendGpu() as gpu:
        there = reconstruct(phantom.stacks, moved)
    points_mm = np.random.default_rng(0).uniform(-20, 20, (5000, 3))
    values = [sample(volume.voxels, volume.affine, points_mm) for volume in (there.volume, result.volume)]
    assert np.corrcoef(*values)[0, 1] > 0.99
    assert there.verdict.grade == "pass"
    assert 0 < gpu.waits < 150


def test_an_exam_that_overflows_the_gpu_is_finished_on_the_cpu(result, phantom, models, monkeypatch):
    def find_brain(stacks, finder, outliner, device, real=pipeline.find_brain):
        if device != CPU:
            raise torch.OutOfMemoryError
        return real(stacks, finder, outliner, device)

    monkeypatch.setattr(pipeline, "find_brain", find_brain)
    np.testing.assert_allclose(reconstruct(phantom.stacks, away(models)).volume.voxels, result.volume.voxels, atol=1)


def test_the_pretend_gpu_refuses_what_cuda_refuses():
    with PretendGpu():
        there = torch.ones(2).to(AWAY)
        for mistake in (lambda: there + torch.ones(2), there.numpy):
            with pytest.raises(AssertionError):
                mistake()
