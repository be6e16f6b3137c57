import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reconstruction.physics import kernels_numba, kernels_torch, operator, rigid
from reconstruction.physics.filters import blur
from reconstruction.physics.grid import Grid
from reconstruction.physics.operator import SliceOperator, gaussian_taps, pose_moments
from reconstruction.physics.pixels import Pixels

GRID = Grid((20, 23, 26), 1.25, (-12.0, -14.0, -15.0))
TAPS = gaussian_taps(4, GRID.voxel_mm)
seeds = st.integers(0, 2**31)
both_forms = pytest.mark.parametrize("kernels", [kernels_numba, kernels_torch], ids=["numba", "torch"])


def using(kernels, action):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operator, "_kernels", lambda *_: kernels)
        return action()


def random_slices(seed, pixel_mm=(2.1, 1.7), count=5):
    """Ragged, with one slice empty, and by default reaching past the grid."""
    torch.manual_seed(seed)
    wanted = torch.rand(count, 17, 15) < 0.7
    wanted[1] = False
    poses = rigid.compose(rigid.rotation_from_vector(2 * torch.randn(count, 3)), torch.rand(count, 3) * 2 - 1)
    return Pixels.select(wanted, pixel_mm, 4.0), poses


@both_forms
@given(seed=seeds, thickness_mm=st.floats(0.5, 7))
def test_adjoint_is_the_transpose_of_forward(kernels, seed, thickness_mm):
    acquire = SliceOperator(*random_slices(seed), GRID, gaussian_taps(thickness_mm, GRID.voxel_mm))
    volume, values = torch.randn(GRID.shape), torch.randn(len(acquire.pixels.xy_mm))
    forward, adjoint = using(kernels, lambda: (acquire.forward(volume), acquire.adjoint(values)))
    assert forward.abs().sum() > 10
    assert float(forward @ values) == pytest.approx(float((volume * adjoint).sum()), abs=1e-3)


@both_forms
@given(seed=seeds)
def test_a_linear_ramp_reads_as_its_value_at_each_pixel(kernels, seed):
    pixels, poses = random_slices(seed, pixel_mm=(0.5, 0.6))
    slope = torch.tensor([0.3, -0.7, 1.1])
    centres_mm = rigid.apply(pixels.spread(poses), torch.nn.functional.pad(pixels.xy_mm, (0, 1)))
    values = using(kernels, lambda: SliceOperator(pixels, poses, GRID, TAPS).forward(GRID.points_mm() @ slope + 2))
    torch.testing.assert_close(values, centres_mm @ slope + 2, atol=1e-4, rtol=0)


@both_forms
@pytest.mark.parametrize("thickness_mm", [2.0, 3.0, 6.0])
def test_a_parabola_reads_as_the_variance_of_a_gaussian_of_that_thickness(kernels, thickness_mm):
    grid = Grid.covering(np.full(3, -7.0), np.full(3, 7.0), 0.2)
    pixels = Pixels.select(torch.ones(1, 1, 1, dtype=torch.bool), (1, 1), thickness_mm)
    acquire = SliceOperator(pixels, torch.eye(4)[None], grid, gaussian_taps(thickness_mm, 0.8))
    along, across = using(kernels, lambda: [acquire.forward(grid.points_mm()[..., axis] ** 2) for axis in (2, 0)])
    assert float(along) == pytest.approx((thickness_mm / 2.3548) ** 2, abs=0.011)
    assert float(across) == pytest.approx(0, abs=1e-4)


@given(seed=seeds)
def test_numba_equals_torch(seed):
    pixels, poses = random_slices(seed)
    rough, (values, weights) = torch.randn(GRID.shape), torch.rand(2, len(pixels.xy_mm))
    # A rough volume's slope jumps between cells, where rounding would decide. These have no jumps.
    volumes = (GRID.points_mm() / 10 + torch.randn(2, 1, 1, 1, 3)).prod(-1)
    acquire, trials = SliceOperator(pixels, poses, GRID, TAPS), torch.tensor([[3, 1], [0, 0], [1, 0], [3, 0], [4, 1]])

    def everything():
        moments = pose_moments(volumes, GRID, pixels, values, weights, trials, poses, TAPS)
        return acquire.forward(rough), acquire.adjoint(values), moments

    for quick, reference in zip(using(kernels_numba, everything), using(kernels_torch, everything), strict=True):
        torch.testing.assert_close(quick, reference, rtol=0, atol=2e-4 * float(reference.abs().max()))


def test_pose_moments_hold_the_gradient_that_autograd_finds():
    pixels, poses = random_slices(3, pixel_mm=(0.5, 0.6))
    volume, (values, weights) = blur(torch.randn(GRID.shape), [1.5] * 3), torch.rand(2, len(pixels.xy_mm))
    step = torch.zeros(len(poses), 6, requires_grad=True)
    predicted = SliceOperator(pixels, rigid.nudge(poses, step), GRID, TAPS).forward(volume)
    (weights * (predicted - values).square() / 2).sum().backward()
    trials = torch.stack([torch.arange(len(poses)), torch.zeros(len(poses), dtype=torch.int64)], dim=1)
    sums = pose_moments(volume[None], GRID, pixels, values, weights, trials, poses, TAPS).float()
    torch.testing.assert_close(sums[:, :6, 6] - sums[:, :6, 10], step.grad, atol=1e-3, rtol=1e-3)


@both_forms
@pytest.mark.parametrize("shift_mm", [1e4, -1e30, float("inf")])
def test_a_slice_far_outside_reads_and_writes_nothing(kernels, shift_mm):
    pixels, poses = random_slices(0)
    poses[:, 0, 3] = shift_mm
    acquire = SliceOperator(pixels, poses, GRID, TAPS)
    assert not using(kernels, lambda: acquire.forward(torch.ones(GRID.shape))).any()
    assert not using(kernels, lambda: acquire.adjoint(torch.ones(len(pixels.xy_mm)))).any()


def test_a_pose_that_is_not_a_number_touches_no_memory():
    pixels, poses = random_slices(0)
    acquire = SliceOperator(pixels, poses * torch.nan, GRID, TAPS)
    assert not acquire.forward(torch.ones(GRID.shape)).any()
    assert not acquire.adjoint(torch.ones(len(pixels.xy_mm))).any()
