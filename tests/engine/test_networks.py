from dataclasses import replace

import numpy as np
import pytest
import torch

from reconstruction.errors import InputError
from reconstruction.models import WEIGHTS, load_models
from reconstruction.overview import shading
from reconstruction.physics import rigid
from reconstruction.physics.filters import interpolate
from reconstruction.pose.network import PoseNetwork
from reconstruction.pose.scan import scan_with, selective_scan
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


def test_the_scan_is_handed_to_mamba_ssm_in_its_documented_layout():
    def documented(u, delta, a, b, c):
        """u and delta are (batch, dim, length), a is (dim, state), and b and c are (batch, state, length)."""
        state, outputs = torch.zeros(len(u), *a.shape), []
        for t in range(u.shape[2]):
            state = torch.exp(delta[..., t, None] * a) * state + (delta * u)[..., t, None] * b[:, None, :, t]
            outputs.append((state * c[:, None, :, t]).sum(2))
        return torch.stack(outputs, dim=2)

    torch.testing.assert_close(scan_with(documented, *scan_arguments(20)), selective_scan(*scan_arguments(20)))


@pytest.mark.parametrize("name", ["svrmamba", "svort"])
def test_a_pose_network_alone_finds_the_fetuss_axes(name, phantom, slices, models):
    truth = np.concatenate(
        [part.brain_from_scanner[crop.indices] for part, crop in zip(phantom.parts, slices.crops, strict=True)]
    )
    error = models.pose(name).predict(slices) @ rigid.invert(
        torch.from_numpy(truth).float() @ slices.scanner_from_slice
    )
    assert rigid.angle(error[:, :3, :3]).rad2deg().median() < 10
    assert error[:, :3, 3].norm(dim=1).median() < 3


@pytest.mark.parametrize("name", ["svrmamba", "svort"])
def test_an_exams_poses_do_not_depend_on_the_others_in_its_batch(name, slices, models):
    short, long = tokenise(Slices(slices.crops[:1])), tokenise(slices)
    alone, together = (models.pose(name)(batch)[-1].landmarks for batch in ([short], [short, long]))
    torch.testing.assert_close(together[: len(alone)], alone, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("without", "listens"), [(None, True), ("scan", True), ("embedding", True), ("mixing", False)])
def test_only_the_per_slice_baseline_ignores_the_other_slices(without, listens, slices):
    torch.manual_seed(0)
    network, tokens = PoseNetwork(width=80, without=without).eval(), tokenise(slices)
    for stage in network.stages:
        torch.nn.init.normal_(stage.head.weight, std=0.1)
    others_blank = replace(tokens, images=tokens.images * (torch.arange(len(slices)) == 5)[:, None, None, None])
    seen, blind = (network([exam])[-1].landmarks[5] for exam in (tokens, others_blank))
    assert torch.allclose(seen, blind, atol=1e-5) != listens


def test_the_overview_finds_a_tilt_and_a_slope_that_were_put_in(phantom, models):
    brain, tilt, slope_per_mm = phantom.brain, torch.tensor([0.15, -0.1, 0.2]), torch.tensor([0.004, -0.003, 0.003])
    at_mm = brain.grid.points_mm() @ rigid.rotation_from_vector(tilt) - torch.tensor(brain.grid.origin_mm)
    turned, outline = interpolate(torch.stack([brain.intensity, (brain.depth_mm < 0).float()]), at_mm / 0.8)
    glance = models.overview.glance(turned * shading(brain.grid, slope_per_mm), outline, brain.grid, brain.radius_mm)
    assert (glance.tilt - tilt).norm() < 0.5 * tilt.norm()
    assert (glance.slope_per_mm - slope_per_mm).norm() < 0.5 * slope_per_mm.norm()


def test_the_weights_are_under_25_mb():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS.glob("*.safetensors")) < 25e6


def test_an_absent_device_is_named():
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        load_models("cuda:99")


def test_weights_that_are_absent_or_of_another_network_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no weights"):
        load_models("cpu", tmp_path)
    (tmp_path / "svrmamba.safetensors").write_bytes((WEIGHTS / "finder.safetensors").read_bytes())
    with pytest.raises(InputError, match="does not hold that network's weights"):
        load_models("cpu", tmp_path)
