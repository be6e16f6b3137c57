from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from reconstruction.masking import finder, sightings
from reconstruction.masking.ellipsoid import Ellipsoid, Window, voxel_centres_mm
from reconstruction.masking.finder import find_brain
from reconstruction.masking.outline import outline
from reconstruction.masking.sightings import covers
from reconstruction.pipeline import reconstruct
from reconstruction.settings import Settings
from tests.helpers import sample


def dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def find(stacks, models):
    return find_brain(stacks, models.finder, models.outliner, models.device)


def outlined(part, models, rough):
    return outline(models.outliner, torch.from_numpy(part.stack.pixels), part.stack.voxel_mm, rough)


def in_a_wide_field(part, *offsets_mm):
    """A stack that reaches 80 mm further every way, with a head at each offset in the scanner; and their brains."""
    stack, margins = part.stack, np.ceil(80 / part.stack.voxel_mm).astype(int)
    steps_mm = np.array([stack.origins_mm[1] - stack.origins_mm[0], *stack.steps_mm[::-1]])
    head = np.pad(stack.pixels * (part.depth_mm < 4), margins[:, None])
    shifts = [np.linalg.solve(steps_mm.T, offset_mm).round().astype(int) for offset_mm in offsets_mm]
    pixels = np.max([np.roll(head, shift, (0, 1, 2)) for shift in shifts], axis=0)
    origins_mm = stack.origins_mm[0] - margins @ steps_mm + np.arange(len(head))[:, None] * steps_mm[0]
    brains = [np.roll(np.pad(part.depth_mm < 0, margins[:, None]), shift, (0, 1, 2)) for shift in shifts]
    return replace(stack, pixels=pixels, origins_mm=origins_mm, times_s=None), brains


@pytest.mark.parametrize("seed", range(3))
def test_the_ellipsoid_around_an_ellipsoid_is_itself(seed):
    voxel_mm = np.array([3.0, 1.0, 1.5])
    true = Ellipsoid(np.array([45.0, 50, 40]), Rotation.random(rng=seed).as_matrix() * [20, 27, 35])
    mask = true.remoteness(voxel_centres_mm((30, 100, 60), voxel_mm)).numpy() < 1
    assert Ellipsoid.around(mask, voxel_mm).change_from(true) < 0.02


def test_a_window_that_overhangs_the_slices_puts_pixels_back_where_they_were():
    voxel_mm, pixels = np.array([3.0, 1.0, 1.5]), torch.zeros(20, 60, 50)
    pixels[1:6, 4:20, 38:48] = 1
    window = Window.around(Ellipsoid.around(pixels.numpy() > 0, voxel_mm), 2, pixels.shape, voxel_mm)
    assert window.first[1] < 0
    assert torch.equal(window.paste(window.cut(pixels, 64), beyond=0) > 0.5, pixels > 0)


@pytest.mark.parametrize("order", [1, -1])
def test_a_stack_covers_its_own_slab_and_no_more(phantom, order):
    stack = replace(phantom.stacks[0], origins_mm=phantom.stacks[0].origins_mm[::order])
    ends_mm = stack.scanner_from_pixel(np.array([0, -1]), np.array([3, 120]), np.array([120, 3]))
    outward_mm = np.array([[1], [-1]]) * (stack.origins_mm[0] - stack.origins_mm[1])
    assert all(covers(stack, point_mm) for point_mm in ends_mm + 0.4 * outward_mm)
    assert not any(
        covers(stack, point_mm) for point_mm in [*ends_mm + 0.6 * outward_mm, ends_mm[0] - 5 * stack.steps_mm[1]]
    )


def test_the_brain_is_outlined_in_every_stack_and_in_no_slice_beyond_it(phantom, models):
    found = find(phantom.stacks, models)
    assert not found.second_brain
    for mask, part in zip(found.masks, phantom.parts, strict=True):
        assert dice(mask, part.depth_mm < 0) > 0.92
        assert not mask[part.depth_mm.min((1, 2)) > 3].any()


def test_the_outliner_recovers_from_a_poor_start(phantom, models):
    part = phantom.parts[0]
    true = Ellipsoid.around(part.depth_mm < 0, part.stack.voxel_mm)
    for rough in (
        Ellipsoid(true.centre_mm + np.array([5, 12, -8]), 1.35 * true.axes_mm),
        replace(true, axes_mm=true.axes_mm / 1.5),
    ):
        assert dice(outlined(part, models, rough).mask, part.depth_mm < 0) > 0.92


def test_the_outliner_overrules_a_finder_that_points_at_the_womb(phantom, models):
    part = phantom.parts[0]
    aside = Ellipsoid(np.array([len(part.depth_mm) / 2 * part.stack.spacing_mm, 22, 22]), 22 * np.eye(3))
    drawn = outlined(part, models, aside)
    assert not (drawn.mask & (part.depth_mm > 5)).any() or drawn.certainty < sightings.LEAST_CERTAINTY


@pytest.mark.parametrize("disease", ["ventricles", "clot"])
def test_a_brain_that_is_largely_fluid_or_clot_is_shown_whole(phantom, models, disease):
    stacks = []
    for part in phantom.parts:
        stack, brain = part.stack, part.depth_mm < 0
        points_mm = stack.scanner_from_pixel(*np.indices(brain.shape))
        clot = brain & (np.linalg.norm(points_mm - points_mm[brain].mean(0) - [14, 10, 8], axis=-1) < 22)
        fluid = np.percentile(stack.pixels[brain], 97)
        region, value = (clot, fluid / 10) if disease == "clot" else (part.depth_mm < -8, fluid)
        stacks.append(replace(stack, pixels=np.where(region, value, stack.pixels)))
    result = reconstruct(stacks, models, Settings(interpolate=False))
    for used, part in zip(result.used, phantom.parts, strict=True):
        assert result.masks[used.stack.name][part.depth_mm < -2].mean() > 0.97
        order, rows, columns = np.nonzero((part.depth_mm < 0)[used.indices] & (used.weights > 0.5)[:, None, None])
        scanner_mm = np.c_[used.stack.scanner_from_pixel(used.indices[order], rows, columns), np.ones(len(order))]
        volume_mm = np.einsum("nij,nj->ni", used.volume_from_scanner[order], scanner_mm)[:, :3]
        assert (sample(result.support.voxels, result.support.affine, volume_mm) > 0.3).mean() > 0.999


def test_a_stack_where_the_finder_sees_nothing_is_searched_where_the_others_cross(phantom, models, monkeypatch):
    blind = iter([False, False, True])
    monkeypatch.setattr(sightings, "_marks", lambda *given, real=sightings._marks: real(*given) & (not next(blind)))
    assert dice(find(phantom.stacks, models).masks[2], phantom.parts[2].depth_mm < 0) > 0.92


def test_a_head_that_moved_far_and_left_its_place_empty_is_one_brain(phantom, models):
    offsets_mm = [[0, 0, 0], [0, 0, 0], [40, 35, 30]]
    wide = [in_a_wide_field(part, offset_mm) for part, offset_mm in zip(phantom.parts, offsets_mm, strict=True)]
    found = find([stack for stack, _ in wide], models)
    assert not found.second_brain
    assert all(dice(mask, brains[0]) > 0.9 for mask, (_, brains) in zip(found.masks, wide, strict=True))


def test_twins_whose_heads_touch_are_told_apart(phantom, models):
    apart_mm = 2.5 * phantom.brain.radius_mm * phantom.stacks[0].normal
    wide = [in_a_wide_field(part, -apart_mm / 2, apart_mm / 2) for part in phantom.parts]
    result = reconstruct([stack for stack, _ in wide], models, Settings(interpolate=False))
    masks = result.masks.values()
    scores = np.array([[dice(mask, one) for one in both] for mask, (_, both) in zip(masks, wide, strict=True)])
    assert "second fetal brain" in result.verdict.reasons[-1]
    assert scores.min(0).max() > 0.9
    assert scores.max(0).min() < 0.03


def test_a_twin_that_is_hard_to_recognise_is_still_reported(phantom, models, monkeypatch):
    def with_faint_twin(*given):
        (brain,) = sightings.search(*given)
        return [brain, replace(brain, centre_mm=brain.centre_mm + 50, certainty=3)]

    monkeypatch.setattr(finder, "search", with_faint_twin)
    assert find(phantom.stacks, models).second_brain


@pytest.mark.parametrize("seed", range(6))
def test_any_ellipsoid_in_any_scrap_of_a_stack_gives_a_mask_of_its_shape(phantom, models, seed):
    rng, stack = np.random.default_rng(seed), phantom.stacks[0]
    box = tuple(slice(start, start + rng.integers(1, 60)) for start in rng.integers(0, stack.pixels.shape))
    rough = Ellipsoid(rng.uniform(-200, 300, 3), Rotation.random(rng=rng).as_matrix() * 10 ** rng.uniform(0, 2.7, 3))
    drawn = outline(models.outliner, torch.from_numpy(stack.pixels[box]), stack.voxel_mm, rough)
    assert drawn.mask.shape == stack.pixels[box].shape
    assert np.isfinite(drawn.certainty)
