import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from pacs_node.cli import main
from reconstruction import nifti
from reconstruction.models import NETWORKS, WEIGHTS, load_models
from reconstruction.physics import rigid
from reconstruction.training import pool
from reconstruction.training.data import load_packed
from reconstruction.training.loop import train
from reconstruction.training.pack import pack
from reconstruction.training.pose_losses import CENTRE_WEIGHT, geodesic_loss, three_point_loss
from reconstruction.training.run import TASKS
from tests.engine.pretend_gpu import AWAY, PretendGpu, send_away


@pytest.fixture(scope="module")
def folder(phantom, tmp_path_factory):
    folder, brain = tmp_path_factory.mktemp("training"), phantom.brain
    for number in range(5):
        nifti.write(folder / f"brains/{number}.nii", brain.intensity.numpy(), brain.grid.volume_from_voxel)
    for subject, stack, part in zip("abc", phantom.stacks, phantom.parts, strict=True):
        for kind, array in (("stacks", stack.pixels), ("masks", (part.depth_mm < 0).astype(np.uint8))):
            nifti.write(folder / "exams" / subject / kind / "stack.nii", array.T, nifti.affine_of(stack))
    return folder


@pytest.fixture(scope="module")
def data(folder):
    pack(folder / "brains", folder / "exams", folder / "packed.npz")
    return load_packed(folder / "packed.npz", held_out_subjects=["c"])


@pytest.fixture(autouse=True)
def _small_pools(monkeypatch):
    monkeypatch.setattr(pool, "FIRST_FILL", 0)


class Line:
    """A task that is learnt in a moment."""

    def __init__(self):
        torch.manual_seed(0)
        self.network, self.inputs = torch.nn.Linear(4, 4), torch.randn(32, 4)
        self.network.design, self.batches = {}, 0

    def loss(self):
        self.batches += 1
        return (self.network(self.inputs) - self.inputs).square().mean()

    def validate(self):
        return {"error": float((self.network(self.inputs) - self.inputs).square().mean())}


def test_held_out_subjects_are_not_trained_on(data):
    assert [stack.subject for stack in data.stacks] == ["a", "b"]
    assert [stack.subject for stack in data.validation_stacks] == ["c"]


def test_a_file_packed_without_voxel_sizes_still_opens(data, folder, tmp_path):
    with np.load(folder / "packed.npz") as packed:
        np.savez(
            tmp_path / "old.npz", **{key: packed[key] for key in packed if key.split("/")[0] in ("images", "masks")}
        )
    old = load_packed(tmp_path / "old.npz").stacks[0]
    assert torch.equal(old.at(2.0).images, data.stacks[0].images)


def test_training_learns_and_goes_on_from_its_checkpoint(tmp_path):
    train(Line(), tmp_path / "line.safetensors", steps=400, rate=0.05)
    resumed = Line()
    train(resumed, tmp_path / "line.safetensors", steps=450, rate=0.05)
    assert resumed.batches == 50
    torch.testing.assert_close(load_file(tmp_path / "line.safetensors")["weight"], torch.eye(4), atol=0.02, rtol=0)


@pytest.mark.parametrize("name", TASKS)
def test_each_network_trains_on_from_its_shipped_weights(name, data, tmp_path):
    task = TASKS[name](NETWORKS[name](), data, torch.device("cpu"), np.random.default_rng(0))
    shipped, trained = (place / f"{name}.safetensors" for place in (WEIGHTS, tmp_path))
    train(task, trained, steps=1, rate=1e-3, start_from=shipped)
    before, after = load_file(shipped), load_file(trained)
    changes = [float((after[key] - before[key]).abs().max()) for key, _ in task.network.named_parameters()]
    assert 0 < max(changes) < 1e-3


@pytest.mark.parametrize("name", TASKS)
def test_each_networks_loss_is_computed_on_its_device(name, data):
    task = TASKS[name](send_away(NETWORKS[name]()), replace(data, validation_brains=[]), AWAY, np.random.default_rng(0))
    with PretendGpu():
        assert task.loss().device == AWAY


def test_the_papers_losses_have_their_known_values():
    still = torch.eye(4)[None]
    turned, shifted = (
        rigid.nudge(still, torch.tensor([step])) for step in ([0, 0.5, 0, 0, 0, 0], [0, 0, 0, 0.3, 0, 0.4])
    )
    assert geodesic_loss(turned, still).item() == pytest.approx(0.5, abs=0.01)
    assert geodesic_loss(shifted, still).item() == pytest.approx(0.5 * CENTRE_WEIGHT, abs=0.01)
    assert three_point_loss(shifted, still).item() == pytest.approx(3 * 0.5**2)


def test_a_network_trained_from_a_folder_of_brains_loads_with_its_own_design(folder, tmp_path):
    options = ["--preset", "tiny", "--without", "mixing", "--steps", "2", "--device", "cpu"]
    assert main(["train", "svort", str(folder / "brains"), "--out", str(tmp_path), *options]) == 0
    own, shipped = load_models("cpu", tmp_path), load_models("cpu")
    assert own.svort.design == {"mixer": "attention", "width": 80, "stages": 3, "without": "mixing"}
    assert [name for name in NETWORKS if own.versions[name] != shipped.versions[name]] == ["svort"]


def test_evaluation_tells_refined_poses_from_proposed_ones(folder, tmp_path):
    def scores(*options):
        arguments = [str(folder / "brains/0.nii"), "--motion", "moderate", "--json", str(tmp_path / "scores.json")]
        assert main(["evaluate", *arguments, *options]) == 0
        return json.loads((tmp_path / "scores.json").read_text())[0]

    refined, proposed = scores(), scores("--no-refine")
    assert refined["error_degrees"] < 0.41 < proposed["error_degrees"]
    assert refined["psnr_db"] > proposed["psnr_db"] + 3
    assert 1 > refined["ssim"] > proposed["ssim"]
