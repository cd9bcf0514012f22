import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import NARROW_STEDNET, make_clip, results_in, voxelise
from torch.nn import functional as F

import evdeblur
from evdeblur.config import shipped_configs
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.events.views import Window
from evdeblur.data.sampling.inputs import image_tensor
from evdeblur.models.building import count_parameters
from evdeblur.models.stednet_authors import FILES, released_names
from evdeblur.tables.reproducing import jobs_for
from evdeblur.tables.spec import Row
from stednet import StEDNet, warp
from stednet.extras.matching import STEP, peak_offsets, r2_volume

VARIANTS = [
    "stednet/dsec",
    "stednet/dsec-plus",
    "stednet/small",
    "demo-stereo",
    *(c for c in shipped_configs() if "stednet/abl" in c),
]

PINNED_FRAMES = [
    0.99923, -0.00555, 1.48654, 0.28136, 0.65101, 0.58397, 0.4562, 0.85489, 0.20016, -0.28172,
    -0.24305, -0.14836, -0.75983, 0.03341, 0.15686, -0.40286, 1.01982, 2.91935,
    0.66432, 0.37251, 0.38234,
]  # fmt: skip
PINNED_DISPARITY = [39.71423, 39.59414, 36.76466, 40.80769, 39.08789, 39.23788, 39.19928, 32.50932]


def test_zero_disparity_is_the_identity():
    x = torch.randn(2, 6, 5, 700)
    assert torch.equal(warp(x, torch.zeros(2, 3, 5, 700)), x)


def test_positive_disparity_moves_a_pattern_to_the_right():
    x = torch.tensor([1.0, 0, 8, 0, 0, 4]).view(1, 1, 1, 6)
    moved = {d: warp(x, torch.full_like(x, d)).flatten().tolist() for d in (2, 0.25, -1, 99)}
    assert moved[2] == [0, 0, 1, 0, 8, 0]
    assert moved[0.25] == [0.75, 0.25, 6, 2, 0, 3]
    assert moved[-1] == [0, 8, 0, 0, 4, 0]
    assert moved[99] == [0] * 6


@pytest.mark.parametrize("released", [False, True])
def test_warp_and_its_gradients_against_grid_sample(released):
    torch.manual_seed(0)
    x = torch.randn(2, 6, 7, 9, requires_grad=True)
    d = (4 * torch.randn(2, 3, 7, 9)).requires_grad_()
    u = (torch.arange(9) - d).flatten(0, 1) / 8 * 2 - 1
    v = (torch.arange(7)[:, None] / 6 * 2 - 1).expand_as(u)
    # The released warp is what comes of normalising for one corner convention and using the other.
    expected = F.grid_sample(
        x.view(6, 2, 7, 9), torch.stack([u, v], -1), align_corners=not released
    )
    ours, weights = warp(x, d, released), torch.randn(2, 6, 7, 9)
    torch.testing.assert_close(ours, expected.view_as(x))
    for a, b in zip(
        *(torch.autograd.grad((y * weights).sum(), (x, d)) for y in (ours, expected.view_as(x))),
        strict=True,
    ):
        torch.testing.assert_close(a, b, atol=1e-4, rtol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_warp_backward_repeats_exactly_on_cuda():
    x = torch.randn(2, 12, 64, 256, device="cuda", requires_grad=True)
    d = torch.arange(256.0, device="cuda").expand(2, 2, 64, 256) * 0.97  # many reads of few columns
    weights = torch.randn_like(x)
    first, *rest = (torch.autograd.grad((warp(x, d) * weights).sum(), x)[0] for _ in range(10))
    assert all(torch.equal(first, other) for other in rest)


@pytest.mark.parametrize("config", VARIANTS)
def test_every_parameter_gets_a_gradient(config):
    torch.manual_seed(0)
    model = evdeblur.build_model(config)
    out = model(torch.rand(1, 1, 3, 18, 50), torch.randn(1, 1, model.event_channels, 18, 50))
    assert out["frames"].shape == (1, 7, 3, 18, 50)
    assert ("disparity" in out) == model.config.dispnet
    out["frames"].square().sum().backward()
    idle = {n for n, p in model.named_parameters() if p.grad is None or not p.grad.any()}
    if model.config.subpixel:  # it removes each constant offset, so these get only rounding errors
        idle -= {f"dispnet.de.{level}.1.bias" for level in range(len(model.dispnet.de))}
    assert not idle


@pytest.mark.parametrize(("push", "limit"), [(1000, 80), (-1000, 0)])
def test_disparity_is_clamped(push, limit):
    model = evdeblur.build_model("stednet/dsec", NARROW_STEDNET)
    model.dispnet.de[0][1].bias.data.fill_(push)
    out = model(torch.rand(1, 1, 3, 8, 16), torch.randn(1, 1, 36, 8, 16))
    assert (out["disparity"] == limit).all()


def test_keep_still_spares_only_what_is_far_from_events():
    model = evdeblur.build_model("stednet/small", NARROW_STEDNET).eval()
    frame, events = torch.rand(1, 1, 3, 16, 240), torch.zeros(1, 1, 13, 16, 240)
    events[..., :64] = 1
    kept, free = model(frame, events)["frames"], model.train()(frame, events)["frames"]
    assert (kept == frame)[..., 150:].all()
    assert (free != frame)[..., 150:].any()
    torch.testing.assert_close(kept[..., :128], free[..., :128])


@pytest.mark.parametrize("disparity", [0, 6, 14])
def test_the_matching_cost_peaks_at_the_true_disparity(disparity):
    clip = make_clip((64, 128), 1, layers=0, disparity=(disparity, disparity))
    grid = voxelise(clip.events, *clip.exposures[0], Window(0, 0, 64, 128), Encoding())
    r2 = r2_volume(image_tensor(clip.blurry[0])[None], torch.from_numpy(grid)[None], 10)
    assert 0 <= r2.min() <= r2.max() <= 1
    assert STEP * r2[0, :, -1, :, 6:].argmax(0).median() == disparity


@pytest.fixture(scope="module")
def released():
    """Files like the authors', each tensor drawn from a generator seeded by its name."""
    with torch.device("meta"):
        model = StEDNet()
    files = {}
    for part, file in FILES.items():
        files[file] = {}
        for name, tensor in model.get_submodule(part).state_dict().items():
            for theirs in (group := released_names(name)):
                shape = (len(tensor) // len(group), *tensor.shape[1:])
                z = np.random.RandomState(zlib.crc32(theirs.encode())).standard_normal(shape)
                z = z / np.sqrt(np.prod(shape[1:])) if z.ndim == 4 else 0.1 * z
                files[file][theirs] = torch.tensor(z, dtype=torch.float32)
    files["model_disp.pth"]["module.PA.0.branch3.1.weight"] = torch.ones(8, 8, 3, 3)  # never run
    return files


def save(files):
    for name, tensors in files.items():
        torch.save(tensors, name)


def test_imported_weights_give_the_pinned_output(released, cli):
    """The values were taken while the model matched the authors' own output within 2e-4."""
    save(released)
    cli("import-stednet", ".", "--max-disparity", 80, "-o", "imported.safetensors")
    model = evdeblur.load_model("imported.safetensors")
    assert count_parameters(model) == 19_344_303
    rng = np.random.RandomState(0)
    frame, events = rng.rand(1, 1, 3, 32, 96), rng.randn(1, 1, 36, 32, 96)
    with torch.no_grad():
        out = model(torch.tensor(frame).float(), torch.tensor(events).float())
    frames, disparity = out["frames"].flatten()[::3109], out["disparity"].flatten()[::401]
    assert frames.tolist() == pytest.approx(PINNED_FRAMES, abs=2e-4)
    assert disparity.tolist() == pytest.approx(PINNED_DISPARITY, abs=2e-4)


def test_a_tables_row_is_tested_with_the_authors_folder_and_then_counts_as_finished(released, cli):
    save(released)
    scene = ["test_scenes=1", "frames=1", "test_size=[32,96]", "disparity=[0,9]"]
    small = [
        "data.name=simulated",
        "data.root=null",
        *(f"data.simulated.{s}" for s in scene),
        "test.lpips=false",
    ]
    (job,) = jobs_for(
        Row(label="a", config="stednet/dsec", weights="."), Path("runs"), 1, False, small
    )
    for command in job.commands():
        cli(*command)
    assert results_in(job.output)["config"]["model"]["warp"] == "released"
    assert job.is_finished()


def test_a_missing_or_misshapen_tensor_is_named(released, refused, tmp_path):
    name, command = "module.PA.2.conv13.weight", ["import-stednet", ".", "--max-disparity", 40]
    assert "model_disp.pth does not exist" in refused(*command, "-o", "x.safetensors")
    save({"model_disp.pth": released["model_disp.pth"] | {name: torch.ones(3)}})
    assert f"{name} has shape (3,), not (32, 64, 3, 3)" in refused(*command, "-o", "x.safetensors")
    save({"model_disp.pth": {k: v for k, v in released["model_disp.pth"].items() if k != name}})
    assert f"lacks the tensors {name}" in refused(*command, "-o", "x.safetensors")
    assert not (tmp_path / "x.safetensors").exists()


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_a_pickle_cannot_run_code(refused, tmp_path):
    save({"model_disp.pth": {"a": Trap()}})
    assert "could run code" in refused(
        "import-stednet", ".", "--max-disparity", 80, "-o", "x.safetensors"
    )
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("disparity", [4.6, 9.0, 11.3])
def test_subpixel_finds_a_disparity_between_two_candidates(disparity):
    clip = make_clip((64, 128), 1, layers=0, disparity=(disparity, disparity), threshold=(0.1, 0.1))
    grid = voxelise(clip.events, *clip.exposures[0], Window(0, 0, 64, 128), Encoding())
    r2 = r2_volume(image_tensor(clip.blurry[0])[None], torch.from_numpy(grid)[None], 10)[:, :, 0]
    nearest = int(r2[..., 6:].mean((0, 2, 3)).argmax())
    found = STEP * (nearest + peak_offsets(r2)[0, nearest, :, 6:].mean())
    assert abs(found - disparity) < 0.75 * abs(STEP * nearest - disparity)


def test_subpixel_leaves_dispnet_no_constant_offset_to_learn():
    model = evdeblur.build_model("stednet/small", NARROW_STEDNET)
    inputs = torch.rand(1, 1, 3, 16, 48), torch.randn(1, 1, 13, 16, 48)
    before = model(*inputs)["disparity"]
    for head in model.dispnet.de:
        head[1].bias.data += 3
    torch.testing.assert_close(model(*inputs)["disparity"], before, atol=1e-4, rtol=0)
