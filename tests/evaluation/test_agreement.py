"""Every way of scoring gives the same number, and every key of a test acts or is refused."""

import json
import shutil
import sys
from pathlib import Path

import cv2
import layouts
import numpy as np
import pytest
from helpers import load_image, psnr, results_in, write_plain
from skimage.metrics import structural_similarity

import evdeblur
from evdeblur import UserError
from evdeblur.data.datasets.counts import published_counts
from evdeblur.models.checkpoints import open_weights

DATA = ["data.name=recording", "data.root=rec", "data.allow_misfit=true"]
BLURRY = ["test", "--config", "demo", "--method", "blurry", *DATA, "output=out"]


def scored(cli, *words):
    return json.loads(cli("score", *words, "--json"))


def grey_of(image):
    return cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY)


@pytest.fixture
def resting(clip):
    """A recording whose first frame is still. Returns the mean PSNR of the others."""
    write_plain(Path("rec"), clip._replace(blurry=[clip.sharp[0][3], *clip.blurry[1:]]))
    return np.mean([psnr(clip.blurry[k], clip.sharp[k][3]) for k in (1, 2, 3)])


def test_every_route_leaves_out_still_frames(resting, cli, monkeypatch):
    cli(*BLURRY)
    for source, copy in (("frames", "blur"), ("sharp", "gt")):
        shutil.copytree(f"rec/{source}", f"pairs/{copy}")
    shutil.copytree("pairs", "no-events")
    Path("no-events/gt").rename("no-events/sharp")
    found = [results_in("out")]
    for truth in ("rec", "rec/sharp", "pairs/gt", "no-events/sharp"):
        found.append(scored(cli, "rec/frames", truth))
    for results in found:
        assert results["metrics"]["psnr"] == pytest.approx(resting)
        assert (results["frames"], results["still"]["known"]) == (3, True)
    recording = evdeblur.open_recording("rec")
    frames, truth = list(recording.frames), [sharp[0] for sharp in recording.sharp]
    for means in (evdeblur.score(frames, recording), evdeblur.score(frames, truth, blurry=frames)):
        assert means == pytest.approx(found[0]["metrics"])
    monkeypatch.chdir("rec/sharp")
    assert scored(cli, "../frames", ".")["metrics"]["psnr"] == pytest.approx(resting)


def test_a_mean_says_so_where_still_frames_cannot_be_told(resting, cli):
    shutil.copytree("rec/sharp", "copy/truth")
    printed = cli("score", "rec/frames", "copy/truth", "-o", "scored").splitlines()
    assert printed[1].startswith(f"  PSNR {(3 * resting + 100) / 4:.2f} dB")
    assert printed[1].endswith("(MAY COUNT STILL FRAMES)")
    assert results_in("scored")["still"]["known"] is False
    Path("t.yaml").write_text("rows: [{label: A, results: scored}]")
    assert "A (may count still frames)" in cli("table", "t.yaml", "--format", "latex")
    images = [load_image(path) for path in Path("rec/sharp").iterdir()]
    with pytest.warns(UserWarning, match="which frames are still"):
        evdeblur.score(images, images)


def test_still_instants_are_left_out_of_slow_motions_score(resting, clip, cli):
    middles = [(start + end) // 2 for start, end in clip.exposures]
    for source, copy in (("rec/frames", "out/slow"), ("rec/sharp", "rec/instants")):
        shutil.copytree(source, copy)
        rows = [f"{k:06d}.png,{time},inside\n" for k, time in enumerate(middles)]
        Path(copy, "times.csv").write_text("file,time,exposure\n" + "".join(rows))
    for truth in ("rec", "rec/instants"):
        assert scored(cli, "out/slow", truth)["metrics"]["psnr"] == pytest.approx(resting)


def test_a_recording_as_the_truth_heeds_the_protocols_frames(clip):
    longer = [*clip.blurry, clip.blurry[0]]
    sharp = [*(frames[3] for frames in clip.sharp), clip.sharp[0][3]]
    spans = [(k * 10, k * 10 + 9) for k in range(5)]
    events = [1, 2], [0, 9], [0, 1], [0, 1]
    recording = evdeblur.open_recording(longer, events=events, exposures=spans, sharp=sharp)
    found = evdeblur.score(longer, recording, "full-window")["psnr"]
    assert found == pytest.approx(psnr(longer[2], sharp[2]), abs=1e-4)


@pytest.mark.parametrize("channels", [1, 3])
def test_grey_results_need_the_grey_protocol(channels, clip, cli, refused):
    grey = [grey_of(frame)[..., None].repeat(channels, 2) for frame in clip.blurry]
    write_plain(Path("rec"), clip._replace(blurry=grey))
    truth, files = clip.sharp[0][3], ["rec/frames/000000.png", "--truth", "rec/sharp/000000.png"]
    assert "rec/frames/000000.png is grey, but its truth has colour. Give --grey" in refused(
        "score", "rec/frames", "rec"
    )
    assert "test.grey=true" in refused(*BLURRY)
    assert "--grey" in refused("figure", *files, "-o", "figure.png")
    with pytest.raises(UserError, match="grey=True"):
        evdeblur.score(grey[0], truth)

    pairs = [(a[..., 0], grey_of(b[3])) for a, b in zip(grey, clip.sharp, strict=True)]
    expected = {
        "psnr": np.mean([psnr(*pair) for pair in pairs]),
        "ssim": np.mean([structural_similarity(*pair) for pair in pairs]),
    }
    cli(*BLURRY, "test.grey=true", "test.protocol=skimage")
    images = scored(cli, "rec/frames", "rec", "--grey", "--protocol", "skimage")
    for results in (results_in("out"), images):
        assert results["metrics"] == pytest.approx(expected, rel=1e-3)
        assert results["protocol"]["name"] == "skimage+grey"
    called = evdeblur.score(grey, evdeblur.open_recording("rec"), "skimage", grey=True)
    assert called == pytest.approx(expected, rel=1e-3)


def test_colour_against_grey_truth_is_refused_but_a_poor_result_is_scored(clip):
    truth = clip.sharp[0][3]
    grey = grey_of(truth)
    with pytest.raises(UserError, match="has colour, but its truth is grey"):
        evdeblur.score(truth, grey)
    assert evdeblur.score(truth, grey, grey=True)["psnr"] > 60
    noise = np.random.default_rng(0).normal(0, 20, truth.shape)
    tinted = (grey[..., None] + noise).clip(0, 255).astype("u1")
    assert evdeblur.score(tinted, grey)["psnr"] == pytest.approx(psnr(tinted, grey[..., None]))
    assert evdeblur.score(0 * truth, truth)["psnr"] == pytest.approx(psnr(0 * truth, truth))


def test_the_limit_of_the_encoding_acts_wherever_it_is_given(clip, cli):
    write_plain(Path("rec"), clip)
    test = ["test", "--checkpoint", "cmta-small", *DATA, "test.pictures=0", "output=out"]
    Path("limited.yaml").write_text("base: cmta/small\nevents: {limit: 0.01}\ntrain: {lr: 0.5}")
    cli(*test)
    usual = results_in("out")
    samples = evdeblur.dataset("limited.yaml", "test", DATA)
    model, each = evdeblur.load_model("cmta-small"), []
    for sample in samples:
        result = model(sample["frames"][None], sample["events"][None])["frames"]
        each.append(evdeblur.score(result, sample["sharp"])["psnr"])
    assert np.mean(each) < usual["metrics"]["psnr"] - 1
    for more in (["events.limit=0.01"], ["--config", "limited.yaml"]):
        cli(*test, *more)
        results = results_in("out")
        assert results["metrics"]["psnr"] == pytest.approx(np.mean(each), abs=0.01)
        assert results["config"]["events"]["limit"] == 0.01
        assert results["config"]["train"] == usual["config"]["train"]
    Path("t.yaml").write_text("rows: [{label: A, results: out}]")
    assert "A (events.limit=0.01)" in cli("table", "t.yaml")
    assert open_weights("cmta-small", "limited.yaml").encoding().options["limit"] == 0.01


def test_a_config_that_is_silent_leaves_the_weights_their_own_settings(refused):
    config = open_weights("cmta-small", None).config.model_dump(include={"model", "events"})
    del config["events"]["limit"], config["model"]["kaiming"]
    Path("silent.yaml").write_text(json.dumps(config))
    assert open_weights("cmta-small", "silent.yaml").encoding().options["limit"] == 64
    test = "test", "--checkpoint", "cmta-small", "--config", "silent.yaml"
    assert "model.kaiming: True -> False" in refused(*test, "model.kaiming=false")


@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("test --method edi --config demo", "precision=bfloat16"),
        ("test --method edi --config demo", "seed=9"),
        ("test --checkpoint cmta-small", "data.simulated.val_scenes=9"),
        ("test --checkpoint cmta-small test.split=val", "data.simulated.test_scenes=9"),
        ("test --checkpoint cmta-small test.lpips_net=vgg", "test.lpips=false"),
        ("score out --config demo", "output=elsewhere"),
        ("score out --config demo", "test.save_frames=true"),
        ("score out --config demo --protocol efnet", "test.protocol=skimage"),
        ("sweep drop=0,1 --checkpoint cmta-small -o out", "test.edi_threshold=0.3"),
        ("sweep drop=0,1 --method edi --config demo -o out", "test.ensemble=true"),
        ("figure cmta-small -o a.png", "events.limit=0.01"),
        ("figure cmta-small -o a.png", "test.lpips=true"),
        ("figure cmta-small -o a.png", "data.evrb.key=a"),
        ("reproduce cmta-4 --list", "seed=3"),
        ("reproduce cmta-4 --list", "test.edi_threshold=0.3"),
    ],
)
def test_a_key_without_effect_is_refused(command, key, refused):
    assert f"{key.partition('=')[0]} would have no effect" in refused(*command.split(), key)


def test_a_bundled_name_means_the_weights_beside_a_folder_of_that_name(cli, tiny_cmta):
    for folder in ("cmta-small", "tables/cmta-small"):
        shutil.copytree(tiny_cmta.parent, folder)
    small = ["test_scenes=1", "frames=1", "test_size=[32,32]"]
    data = ["--config", "demo", *(f"data.simulated.{key}" for key in small)]
    for name, bundled in (("cmta-small", True), ("./cmta-small", False)):
        cli("sweep", "drop=0,1", "--checkpoint", name, *data, "-o", "sweep")
        path = Path(results_in("sweep/tests/1/0")["checkpoint"]["path"])
        assert (path.name == "cmta-small.safetensors") == bundled
    listed = cli("reproduce", "cmta-4", "--weights", "Ver.1=cmta-small", "--row", "Ver.1", "--list")
    assert "test --checkpoint cmta-small " in listed and "import" not in listed
    Path("tables/t.yaml").write_text("rows: [{label: A, config: cmta/small, weights: cmta-small}]")
    shutil.rmtree("cmta-small")
    assert "test --checkpoint cmta-small " in cli("reproduce", "tables/t.yaml", "--list")


@pytest.mark.parametrize("release", ["refid", "ntire"])
def test_highrevs_frame_count_is_quoted_only_for_the_release_that_has_it(release, clip, cli):
    getattr(layouts, f"highrev_{release}")(Path("data"), "test", clip)
    cli("test", "--method", "blurry", "--config", "cmta/highrev", "data.root=data", "output=runs/a")
    printed = cli("table", "cmta-2")
    assert "which HighREV frames the paper tested is not known" in printed
    assert ("has 421 frames" in printed) == (release == "ntire")
    made = results_in("runs/a")["dataset"]["preparation"]
    assert bool(published_counts("highrev", made)) == (release == "ntire")


def test_slow_motion_leaves_the_import_path_alone(plain, clip):
    before = list(sys.path)
    options = {"method": "edi", "threshold": 0.2, "calibrate": False}
    assert len(list(evdeblur.frames_at(plain, [clip.exposures[1][0]], **options))) == 1
    assert sys.path == before
