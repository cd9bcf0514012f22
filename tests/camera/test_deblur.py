"""`deblur` with the bundled weights, on scenes made from photographs that they never saw."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import (
    grid_of,
    load_image,
    make_clip,
    psnr,
    results_in,
    save_events,
    save_image,
    snapshot,
    write_plain,
)

import evdeblur
from evdeblur.cli import main
from evdeblur.data.events.arrays import Events
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.formats.arrays import from_arrays
from evdeblur.data.io.images import to_grey
from evdeblur.data.io.lazy import Lazy
from evdeblur.data.simulation.scenes import Scene
from evdeblur.data.simulation.settings import SceneSettings
from evdeblur.inference import network
from evdeblur.inference.probes import LiveBytes
from evdeblur.inference.tiling import tiles
from evdeblur.models.checkpoints import BUNDLED, read_checkpoint

SMALL, FULL = ["cmta-small", "stednet-small"], ["cmta", "stednet"]


def deblurred(clip, *arguments, **options):
    return list(
        evdeblur.deblur(
            clip.blurry, *arguments, events=clip.events, exposures=clip.exposures, **options
        )
    )


def score(frames, clip):
    return np.mean([psnr(frame, sharp[3]) for frame, sharp in zip(frames, clip.sharp, strict=True)])


def test_the_bundled_weights_beat_edi_and_the_command_equals_the_function(plain, clip, cli):
    before = snapshot(plain)
    cli("deblur", plain, "-o", "out", "--video")
    frames = [load_image(Path(f"out/{k:06d}.png")) for k in range(4)]
    assert (
        score(frames, clip)
        > score(deblurred(clip, method="edi"), clip) + 1
        > score(clip.blurry, clip) + 2
    )
    assert (np.array(frames) == list(evdeblur.deblur(plain))).all()
    assert (np.array(frames) == deblurred(clip)).all()
    assert snapshot(plain) == before
    video = cv2.VideoCapture("out/before-after.mp4")
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == 4
    assert psnr(video.read()[1][..., ::-1], np.hstack([clip.blurry[0], frames[0]])) > 25


@pytest.fixture(scope="module")
def _deblurred_pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    assert main(["simulate", "--stereo", "-o", f"{folder}/scene"]) == 0
    assert main(["deblur", f"{folder}/scene", "-o", f"{folder}/out", "--sequence"]) == 0
    return folder


@pytest.fixture
def pair(_deblurred_pair, tmp_path):
    """A stereo recording in scene/, and its results in out/."""
    shutil.copytree(_deblurred_pair, tmp_path, dirs_exist_ok=True)


def test_a_stereo_model_measures_a_flat_scenes_disparity_and_is_not_spared_it(pair, cli):
    Path("scene/recording.json").unlink()  # nine tenths of the scene lie between 8 and 13 px
    shutil.rmtree("scene/disparity")
    cli("deblur", "scene", "-o", "found", "--checkpoint", "stednet-small")
    told = sorted(Path("out/disparity").iterdir())
    assert len(told) >= 5
    assert all(Path("found/disparity", f.name).read_bytes() == f.read_bytes() for f in told)


def test_a_stereo_recording(pair, refused):
    assert json.loads(Path("out/deblur.json").read_text())["method"] == "stednet-small"
    ours, blurry, truth = (
        load_image(Path(f, "000002.png")) for f in ("out", "scene/frames", "scene/sharp")
    )
    assert psnr(ours, truth) > psnr(blurry, truth) + 2
    assert (load_image(Path("out/sequence/3/000002.png")) == ours).all()
    first, *ends = (
        load_image(Path(f, "000002.png"))
        for f in ("out/sequence/0", "scene/sequence/0", "scene/sequence/6")
    )
    assert psnr(first, ends[0]) > psnr(first, ends[1]) + 2
    found, known = (
        load_image(Path(f, "disparity/000002.png"))[:, 40:] / 256 for f in ("out", "scene")
    )
    assert np.median(abs(found - known)) < 1.5
    assert "stednet-small and --method edi do" in refused(
        "deblur", "scene", "-o", "b", "--checkpoint", "cmta-small", "--sequence", "--allow-misfit"
    )


@pytest.mark.parametrize("name", SMALL)
def test_a_still_scene_comes_back_unchanged(name):
    still = make_clip((64, 80), 2, still=1)
    with pytest.warns(UserWarning, match="taken as still"):
        assert psnr(deblurred(still, name)[0], still.blurry[0]) >= 45


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("polarities", [[1], [-1], [-1, 1]])
def test_a_pixel_with_thousands_of_events_does_little_harm(name, polarities):
    clip, rng = make_clip((64, 96), 1, 2), np.random.default_rng(0)
    t = rng.integers(*clip.exposures[0], 5000)
    hot = Events.of(t, t * 0 + 50, t * 0 + 30, rng.choice(polarities, len(t)))
    weights = read_checkpoint(name)
    method, scores = network.Network(weights.model(), weights.encoding(), torch.device("cpu")), []
    for events in (clip.events, Events.join([clip.events, hot])):
        (result,) = method.predict(from_arrays(clip.blurry, events, clip.exposures), [0])
        scores.append(psnr(result.middle.permute(1, 2, 0).numpy() * 255, clip.sharp[0][3]))
    assert scores[1] > scores[0] - 0.3


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_weights_are_small_and_come_from_their_config(name):
    from evdeblur.config import load_config, shipped_configs
    from evdeblur.runs.identity import full_recipe

    checkpoint = read_checkpoint(name)
    assert checkpoint.path.stat().st_size <= (20_000_000 if name in FULL else 5_000_000)
    stages = [c for c in shipped_configs() if c[:-2] == f"bundled/{name}"]
    init = [f"train.init={checkpoint.config.train.init or 'null'}"]  # the stage before
    assert full_recipe(checkpoint.config) == full_recipe(load_config(max(stages), init))
    assert checkpoint.step == checkpoint.steps


@pytest.mark.parametrize("name", FULL)
def test_the_papers_own_networks_deblur(name, clip):
    assert score(deblurred(clip, name), clip) > score(clip.blurry, clip) + 2


@pytest.mark.parametrize("name", SMALL)
def test_mixed_precision_costs_next_to_nothing(name, clip):
    exact, mixed = (
        score(deblurred(clip, name, precision=p), clip) for p in ("float32", "bfloat16")
    )
    assert abs(exact - mixed) < 0.05


@pytest.mark.parametrize(
    ("dtype", "peak"), [("u1", 255), ("u2", 65535), ("f4", 1), ("u2", 4095), ("f8", 255)]
)
def test_grey_in_grey_out_in_the_same_type(clip, dtype, peak):
    grey = [(to_grey(frame) * peak).astype(dtype) for frame in clip.blurry]
    result = deblurred(clip._replace(blurry=grey))[1]
    assert (result.shape, result.dtype) == ((40, 56), dtype)
    truth = to_grey(clip.sharp[1][3]) * 255
    assert psnr(result / peak * 255, truth) > psnr(grey[1] / peak * 255, truth) + 2


def test_grey_files_of_odd_size(cli, tmp_path):
    clip = make_clip((33, 47), 1, grey=1)
    folder = write_plain(tmp_path / "grey", clip)
    cli("deblur", folder, "-o", "out")
    assert load_image(Path("out/000000.png")).shape == (33, 47)
    save_image(folder / "frames/000000.png", clip.blurry[0].repeat(3, 2))
    cli("deblur", folder, "-o", "out", "--overwrite")
    assert (np.ptp(load_image(Path("out/000000.png")), axis=2) == 0).all()


def test_it_never_overwrites_what_it_did_not_write(plain, refused):
    Path("link").symlink_to(plain / "frames")
    save_image(Path("mine/000001.png"), np.zeros((2, 2), "u1"))
    before = snapshot(Path())
    for output in (plain, plain / "frames", plain / "sharp", "link", "mine"):
        assert "Choose another output" in refused("deblur", plain, "-o", output)
    assert snapshot(Path()) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: (e, {"t": e.t + 10**9}), "the events are late by "),
        (lambda e: (e[:0], {}), "no events at all"),
        (lambda e: (e[:2], {"t": [e.t[0] + 50_000, e.t[0] + 51_000]}), "do not fit its frames"),
        (lambda e: (e, {"y": np.append(e.y[:-50], [40] * 50)}), "000003: events lie outside"),
    ],
)
def test_bad_events_give_an_error_and_no_frame(change, message, plain, clip, refused):
    events, fields = change(clip.events)
    save_events(plain, events, **fields)
    assert message in refused("deblur", plain, "-o", "out", "--no-calibrate")
    assert not Path("out").exists()


def test_results_of_two_runs_are_never_mixed(plain, cli, refused):
    command = ["deblur", plain, "-o", "out", "--method", "edi"]
    cli(*command, "--sequence", "--video")
    assert "before-after.mp4, sequence/0/000000.png" in refused(*command)
    cli(*command, "--sequence", "--video", "--threshold", 0.3, "--overwrite")
    assert json.loads(Path("out/deblur.json").read_text())["options"]["threshold"] == 0.3
    assert "Only EDI" in refused("deblur", plain, "-o", "other", "--threshold", 0.3)


def test_flipped_polarity_is_refused_with_advice_that_fits_the_options(cli, refused, tmp_path):
    clip = make_clip((160, 160), 1, number=2, blur=(10, 14))
    command = ["deblur", write_plain(tmp_path / "scene", clip), "-o", "out", "--method", "edi"]
    assert "leave out --flip-polarity" in refused(*command, "--flip-polarity")
    save_events(tmp_path / "scene", clip.events, p=-clip.events.p)
    assert "give --flip-polarity" in refused(*command, "--no-calibrate")
    assert "do not fit" in cli(*command, "--no-calibrate", "--allow-misfit")
    cli(*command, "--flip-polarity", "--threshold", 0.25, "--overwrite")
    assert (
        load_image(Path("out/000000.png")) == deblurred(clip, method="edi", threshold=0.25)
    ).all()


def test_an_empty_exposure_is_reported(plain, clip, cli):
    save_events(plain, clip.events[clip.events.t >= clip.exposures[1][0]])
    assert "hold no event" in cli("deblur", plain, "-o", "out")
    assert json.loads(Path("out/deblur.json").read_text())["no_events"] == ["000000"]


def test_bad_arrays(clip):
    for change, message in [
        ({"blurry": [frame * 1e3 for frame in clip.blurry]}, "black and white cannot be told"),
        ({"blurry": [frame.transpose(2, 0, 1) for frame in clip.blurry]}, r"not \(3, 40, 56\)"),
        (
            {
                "blurry": [clip.blurry[0][:9], *clip.blurry[1:]],
                "events": clip.events[clip.events.y < 9],
            },
            "one size",
        ),
        ({"blurry": [np.broadcast_to(np.uint8(0), (9000, 9000))] * 4}, "limit is 8192"),
        ({"blurry": ["a.png"] * 4}, "must be an array"),
        ({"exposures": clip.exposures[:3]}, "shape"),
        ({"events": np.ones((5, 3))}, "t, x, y, p"),
    ]:
        with pytest.raises(evdeblur.UserError, match=message):
            deblurred(clip._replace(**change))


@pytest.mark.parametrize("seed", range(20))
def test_tile_weights_add_up_to_one(seed):
    height, width, core, disparity = (
        np.random.default_rng(seed).integers([1, 1, 64, 0], [400, 400, 200, 80]).tolist()
    )
    total = np.zeros((height, width))
    for window, weight in tiles((height, width), core, disparity):
        assert window.top % 8 == window.left % 8 == 0
        window.cut(total)[:] += weight.numpy()
    np.testing.assert_allclose(total, 1, atol=1e-6)


@pytest.mark.parametrize("name", SMALL)
def test_tiles_are_chosen_when_memory_is_short_and_cost_little(name, monkeypatch):
    """CMTA's attention sees only its tile, which moves single frames' scores either way."""
    disparity = (4, 30) if "sted" in name else None
    clips = [make_clip((264, 400), 1, number, disparity=disparity) for number in range(3)]
    whole = [score(deblurred(clip, name, calibrate=False), clip) for clip in clips]
    monkeypatch.setattr(network, "memory_budget", lambda _: 60e6)
    with pytest.warns(UserWarning, match="tiles of .* would not fit"):
        tiled = [score(deblurred(clip, name, calibrate=False), clip) for clip in clips]
    costs = np.subtract(whole, tiled)
    assert costs.mean() < 0.05
    assert 0 < abs(costs).max() < 0.1


def test_a_longer_recording_takes_no_more_memory_and_reads_each_frame_once(tiny_cmta):
    method = network.Network(evdeblur.load_model(tiny_cmta), Encoding(), torch.device("cpu"))
    assert method.streams  # estimate that out is not to be measured

    def peak(length):
        scene, reads = (
            Scene(SceneSettings(test_size=(16, 16), frames=length), "test", 0).recording(),
            [],
        )
        counted = replace(
            scene, frames=Lazy(lambda k: reads.append(k) or scene.frames[k], range(length))
        )
        with LiveBytes(list(method.model.parameters())) as live:
            assert sum(1 for _ in method.predict(counted, range(length))) == length
        assert sorted(reads) == list(range(length))
        return live.peak

    assert peak(40) == peak(10)


@pytest.mark.parametrize("name", SMALL)
def test_onnx_runtime_agrees_with_pytorch_at_another_size(name, cli):
    cli("export", name, "-o", "model.onnx")
    clip, model = make_clip((45, 131), 5, disparity=(0, 9)), evdeblur.load_model(name)
    recording, encoding = (
        from_arrays(clip.blurry, clip.events, clip.exposures),
        read_checkpoint(name).encoding(),
    )
    frames = (
        (np.array(clip.blurry[: model.clip_length]) / 255).astype("f4").transpose(0, 3, 1, 2)[None]
    )
    events = np.array([grid_of(recording, k, encoding) for k in range(model.clip_length)])[None]
    results = onnxruntime.InferenceSession("model.onnx").run(
        None, {"frames": frames, "events": events}
    )
    with torch.no_grad():
        expected = model(torch.tensor(frames), torch.tensor(events))
    assert len(results) == len(expected)
    for result, key in zip(results, ("frames", "disparity"), strict=False):
        np.testing.assert_allclose(result, expected[key], atol=1e-3)


def test_live_input_may_come_in_buffers_that_are_filled_again(clip, tiny_cmta):
    camera, results = evdeblur.Deblurrer(tiny_cmta, allow_misfit=True), []
    for spoiled in (False, True):
        for k in range(2):
            frame, events = clip.blurry[k].copy(), clip.exposure_events(k)
            assert not camera.push(frame, events, clip.exposures[k])
            for buffer in (frame, events.t, events.x, events.y) if spoiled else ():
                buffer[:] = 0
        results.append(camera.flush())
    assert np.array_equal(*results)


def test_a_module_live_input_and_the_test_command_agree(plain, clip, cli):
    cli(
        "test",
        "--checkpoint",
        "cmta-small",
        "data.name=recording",
        f"data.root={plain}",
        "output=out",
    )
    model, camera = evdeblur.load_model("cmta-small").train(), evdeblur.Deblurrer()
    pushes = zip(clip.blurry, map(clip.exposure_events, range(4)), clip.exposures, strict=True)
    live = [sharp for push in pushes for sharp in camera.push(*push)] + camera.flush()
    for frames in (deblurred(clip, model, config="cmta/small"), live):
        assert score(frames, clip) == pytest.approx(results_in("out")["metrics"]["psnr"], abs=0.05)
    assert model.training
