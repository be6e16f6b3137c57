import numpy as np
import pytest
import torch

from reconstruction.errors import InputError
from reconstruction.masking.finder import find_brain
from reconstruction.models import WEIGHTS, load_models
from reconstruction.physics import rigid
from reconstruction.pose.scan import selective_scan
from reconstruction.pose.tokens import tokenise
from reconstruction.slices import Slices, prepare_slices


def scan_arguments(length):
    torch.manual_seed(0)
    return (
        torch.randn(length, 2, 3),
        torch.rand(length, 2, 3),
        -torch.rand(4, 3),
        torch.randn(length, 2, 4),
        torch.randn(length, 2, 4),
    )


@pytest.fixture(scope="module")
def slices(phantom):
    return prepare_slices(phantom.stacks, [part.depth_mm < 0 for part in phantom.parts], torch.device("cpu"))


def test_the_selective_scan_equals_a_float64_recurrence():
    inputs, steps, rates, write, read = (tensor.double().numpy() for tensor in scan_arguments(200))
    state, expected = np.zeros((2, 4, 3)), []
    for t in range(200):
        state = np.exp(steps[t][:, None] * rates) * state + np.einsum("bc,bs,bc->bsc", steps[t], write[t], inputs[t])
        expected.append(np.einsum("bs,bsc->bc", read[t], state))
    np.testing.assert_allclose(selective_scan(*scan_arguments(200)), expected, atol=1e-4)


def test_the_selective_scan_has_the_right_gradient():
    assert torch.autograd.gradcheck(selective_scan, [tensor.double().requires_grad_() for tensor in scan_arguments(6)])


def test_svrmamba_alone_finds_the_fetuss_axes(phantom, slices, models):
    truth = np.concatenate(
        [part.brain_from_scanner[crop.indices] for part, crop in zip(phantom.parts, slices.crops, strict=True)]
    )
    error = models.pose.predict(slices) @ rigid.invert(torch.from_numpy(truth).float() @ slices.scanner_from_slice)
    assert rigid.angle(error[:, :3, :3]).rad2deg().median() < 10
    assert error[:, :3, 3].norm(dim=1).median() < 3


def test_an_exams_poses_do_not_depend_on_the_others_in_its_batch(slices, models):
    short, long = tokenise(Slices(slices.crops[:1])), tokenise(slices)
    alone, together = models.pose([short])[-1].landmarks[:, 0], models.pose([short, long])[-1].landmarks[:, 0]
    torch.testing.assert_close(together[: len(alone)], alone, atol=1e-3, rtol=0)


def test_the_finder_outlines_the_brain_in_every_stack(phantom, models):
    found = find_brain(phantom.stacks, models.finder, models.device)
    assert not found.second_brain
    for mask, part in zip(found.masks, phantom.parts, strict=True):
        assert 2 * (mask & (part.depth_mm < 0)).sum() / (mask.sum() + (part.depth_mm < 0).sum()) > 0.9


def test_the_weights_are_under_25_mb():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS.glob("*.safetensors")) < 25e6


def test_an_absent_device_is_named():
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        load_models("cuda:99")
