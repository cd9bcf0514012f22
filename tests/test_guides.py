"""The guides' own commands, on small files in the datasets' layouts."""

import csv
import re
import shutil
from pathlib import Path
from statistics import fmean

import layouts
import pytest
import torch
import torchvision
import yaml
from guides import GUIDES, NOT_RUN, Guide
from helpers import (
    NARROW_CMTA,
    ROOT,
    Clip,
    load_image,
    make_clip,
    make_rig,
    psnr,
    results_in,
    shell_lines_in,
    weights_of,
    write_plain,
)
from lenses import Lens, film, write_kalibr

import evdeblur
from evdeblur.cli import simulate
from evdeblur.config import loading
from evdeblur.data.datasets import dsec
from evdeblur.data.datasets.counts import PUBLISHED_COUNTS, Count
from evdeblur.models.stednet_authors import FILES, released_names

BRIEF = ["train.steps=1", "train.warmup=0", "train.crop=16", "train.watch_frames=0"]
BRIEF += ["test.pictures=0", "precision=float32"]
_DBLRNET = ["model.width=12", "model.stages=1", "model.rdb_layers=1", "model.rdb_growth=4"]
_DBLRNET += ["model.up_width=4"]
SMALL_CONFIGS = {  # every other config of the papers inherits from these
    "cmta/gopro": [*BRIEF, *NARROW_CMTA],
    "efnet/gopro": [*BRIEF, "model.width=4", "train.batch=2"],
    "stednet/dsec": [*BRIEF, *_DBLRNET, "model.disp_width=4", "train.batch=1"],
    "rednet/dsec": _DBLRNET,
}


@pytest.fixture
def follow(cli, capsys, monkeypatch):
    """Follows a guide, while the papers' configs are small and `simulate` makes small frames."""
    read_yaml = loading.read_yaml

    def read_small(path, labels):
        name = loading.default_output(path).removeprefix("runs/")
        changes = loading.parse_overrides(SMALL_CONFIGS.get(name, ()))
        return loading.merge(read_yaml(path, labels), changes)

    def rehearsable(*arguments):
        return cli(*arguments, *(["train.steps=3"] if "--rehearse" in arguments else []))

    def run(name):
        guide = Guide(name, rehearsable, capsys)
        guide.follow()
        return guide

    monkeypatch.setattr(loading, "read_yaml", read_small)
    monkeypatch.setitem(simulate._SCENE, "test_size", (48, 64))
    return run


@pytest.fixture
def gopro(monkeypatch):
    """Both of EFNet's downloads, which count as the whole benchmark. Raw events lose two frames."""
    raw, stored = Path("data/GOPRO_rawevents"), Path("data/GOPRO")
    clips = [make_clip((32, 32), 3, number, blur=(3, 5)) for number in range(3)]
    layouts.gopro(raw, "train", clips[0])
    for number in (1, 2):
        layouts.gopro(raw, "test", clips[number])
        (raw / "test/GOPR0384_11_04.h5").rename(raw / f"test/GOPR0854_11_0{number}.h5")
        layouts.scer(stored, "test", clips[number]._replace(exposures=clips[number].exposures[:1]))
        (stored / "test/1-3-test.h5").rename(stored / f"test/GOPR0854_11_0{number}.h5")
    counts = {"train": Count(1, 1), "test": Count(2, 2, size=(32, 32))}
    monkeypatch.setitem(PUBLISHED_COUNTS, "gopro", counts)


@pytest.fixture
def torchvisions_downloads(monkeypatch, tmp_path_factory):
    """Random weights of the right shapes."""
    files = {}
    for name in ("vgg19", "alexnet"):
        with torch.device("meta"):
            features = torchvision.models.get_model(name).features
        tensors = features.state_dict(prefix="features.")
        url = torchvision.models.get_model_weights(name)["IMAGENET1K_V1"].url
        files[url] = {key: 0.03 * torch.randn(tensor.shape) for key, tensor in tensors.items()}

    def download(url, path, hash_prefix):
        assert url.endswith(f"-{hash_prefix}.pth")
        torch.save(files[url], path, _use_new_zipfile_serialization=False)

    monkeypatch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
    monkeypatch.setattr("torch.hub.download_url_to_file", download)


def measured(table, metric="psnr"):
    rows = csv.DictReader(Path(f"runs/tables/{table}.csv").read_text().splitlines())
    return [row for row in rows if row["metric"] == metric and row["ours"]]


def is_pdf(path):
    return Path(path).read_bytes().startswith(b"%PDF")


def test_every_guide_has_a_test_and_every_excuse_a_command():
    pages = sorted(GUIDES.glob("*.md"))
    for page in pages:
        assert f"test_{page.stem.replace('-', '_')}" in globals()
    lines = {line for page in pages for line in shell_lines_in(page.read_text(encoding="utf-8"))}
    assert NOT_RUN.keys() <= lines


def test_cmta(follow, gopro):
    torch.save({"params": evdeblur.build_model("efnet/gopro").state_dict()}, "EFNet-GoPro.pth")
    guide = follow("cmta.md")
    guide.assert_shows_true_output()
    assert guide.output_of("evdeblur check").endswith("No problems found.\n")
    assert "35.46, SSIM 0.972. Ours differs by" in guide.output_of("evdeblur test --config efnet")
    assert "36.55, SSIM 0.977. Ours differs by" in guide.output_of("evdeblur test --checkpoint")
    assert not Path("runs/cmta/gopro/seed-0").exists()  # both tables took the guide's own run
    assert "1 of 4 jobs are finished" in guide.output_of("evdeblur reproduce cmta-4 data")
    assert [row["method"] for row in measured("cmta-1")] == ["EFNet", "CMTA-5", "CMTA-7"]
    full = measured("cmta-4")[3]
    score = results_in("runs/cmta/gopro")["metrics"]["psnr"]
    assert float(full["difference"]) == pytest.approx(score - 36.55, abs=0.01)
    assert is_pdf("runs/cmta.pdf")


def write_authors_weights(folder):
    folder.mkdir(parents=True)
    model = evdeblur.build_model("stednet/dsec")
    for part, file in FILES.items():
        tensors = {}
        for name, tensor in model.get_submodule(part).state_dict().items():
            theirs = released_names(name)
            tensors.update(zip(theirs, tensor.chunk(len(theirs)), strict=True))
        torch.save(tensors, folder / file)


def test_stednet(follow, torchvisions_downloads):
    for name in ["zurich_city_04_a", *dsec.TEST[:7]]:
        fine, times, events = layouts.footage(120 if name in dsec.TEST else 300)
        layouts.dsec(Path("data/DSEC"), name, fine[:64:8], times[:8], events, "four roots")
    for name, top in (("indoor_flying1", 300), ("indoor_flying2", 120)):
        fine, times, events = layouts.footage(top, grey=True)
        layouts.mvsec(Path("data/MVSEC"), name, fine[:64:8], times[:8], events)
    write_authors_weights(Path("St-ED_code/run/dsec"))

    guide = follow("stednet.md")
    assert "NOT THE PAPER'S DATA" in guide.output_of("evdeblur reproduce stednet-5 --toy")
    assert guide.output_of("evdeblur check").endswith("No problems found.\n")
    assert "another benchmark" in guide.output_of("evdeblur test --checkpoint authors")
    assert list(results_in("runs/authors")["sequences"]) == sorted(dsec.TEST[:7])
    theirs, mine = results_in("runs/authors-on-six"), results_in("runs/mine-on-six")
    assert list(theirs["sequences"]) == list(mine["sequences"]) == dsec.TEST[:6]
    assert theirs["config"]["model"]["warp"] == "released"
    assert all(f"`{name}`" in guide.text for name in dsec.TEST[6:])
    scores = results_in("runs/stednet/dsec")["metrics"]
    assert {"psnr_sequence", "lpips", "epe", "constant_epe", "fixed_map_epe"} <= scores.keys()
    assert "1 of 1 jobs are finished" in guide.output_of("evdeblur reproduce stednet-4")
    methods = [row["method"] for row in measured("stednet-3")]
    assert methods == 2 * ["EDI", "RED-Net, retrained", "St-EDNet"]
    assert len(measured("stednet-5", "psnr_sequence")) == 2
    assert len(measured("stednet-6", "psnr_sequence")) == 5
    assert is_pdf("runs/sequence.pdf") and is_pdf("runs/disparity.pdf")


def test_your_paper(follow, gopro, cli):
    guide = follow("your-paper.md")
    guide.assert_shows_true_output()
    example = {file.name: file.read_text() for file in (ROOT / "docs/examples/paper").glob("*.*")}
    assert sum(len(text.splitlines()) for text in example.values()) < 60
    script = shell_lines_in(f"```sh\n{example.pop('run.sh')}```")
    assert script[-2:] == list(guide.printed)[1:3]
    assert guide.files == example
    assert is_pdf("runs/toy/figure.pdf") and is_pdf("paper/figure.pdf")

    for root, table in (("runs/toy", "runs/toy/tables/table.tex"), ("runs", "paper/table.tex")):
        runs = [f"{root}/ours/seed-0", f"{root}/ours/seed-1"]
        lines = Path(table).read_text().partition("\\end{tabular}")[0].splitlines()
        rows = {re.split(r" [&(]", line)[0]: line for line in lines if " & " in line}
        assert list(rows) == ["Method", "EDI", "EFNet", "CMTA", "CMTA trained longer", "Ours"]
        mean = fmean(results_in(run)["metrics"]["psnr"] for run in runs)
        assert f"{mean:.2f} $\\pm$" in rows["Ours"]

        baseline = weights_of(f"{root}/cmta/gopro/seed-0")
        for run in runs:
            ours = weights_of(run)
            assert all(".filter." in name for name in ours.keys() ^ baseline.keys())
            assert ours["ecitfa.ctfa.0.filter.offsets.weight"].any()
            kept = ours.keys() & baseline.keys()
            assert max((ours[name] - baseline[name]).abs().max() for name in kept) < 0.005  # a step
    assert "95%" in guide.output_of("evdeblur table")
    cost = results_in("runs/toy/ours/seed-0")["cost"]
    assert cost["streamed"] and not cost["uncounted"]
    ablations = cli("table", "cmta-4", "runs/toy/longer", "runs/toy/ours")
    assert "longer" in ablations and "ours" not in ablations  # which is not the paper's CMTA

    Path("deformable.py").write_text(guide.files["deformable.py"].replace("size=3", "size=5"))
    mark = "stale weights: deformable.py has changed"
    assert mark in guide.text and mark in cli("table", "table.yaml")


def test_cluster(follow, gopro):
    guide = follow("cluster.md")
    guide.assert_shows_true_output()
    assert guide.files == {"train.slurm": (ROOT / "scripts/train.slurm").read_text()}
    assert "; 2 x " in guide.output_of("torchrun --standalone --nproc-per-node=2").splitlines()[0]
    assert any(Path("scratch/me/cache").iterdir())
    assert len(Path("jobs.txt").read_text().splitlines()) == 4
    assert "8 of 8 jobs are finished." in guide.output_of("evdeblur reproduce cmta-4")
    assert [row["seeds"] for row in measured("cmta-4")] == 4 * ["2"]


def test_your_camera(follow):
    clip = make_rig(2, (48, 64), 3)
    shutil.rmtree(write_plain(Path("my-recording"), clip) / "sharp")
    lenses = Lens(), Lens(place=(0.12, 0, 0))
    write_kalibr(Path("camchain.yaml"), *lenses)
    shutil.rmtree(write_plain(Path("my-stereo-recording"), film(*lenses)) / "sharp")
    for name, top in (("slow-desk", 300), ("slow-shelf", 120)):
        fine, times, events = layouts.footage(top)
        exposures = [(time - 2500, time + 2500) for time in times]
        slow = Clip(fine[::8], [7 * [frame] for frame in fine[::8]], exposures, events)
        shutil.rmtree(write_plain(Path(name), slow) / "sharp")

    guide = follow("your-camera.md")
    guide.assert_shows_true_output(other_blocks=("my-recording/", "file,start,end"))
    truth = clip.sharp[1][3]
    for folder in ("sharp", "sharper"):
        assert psnr(load_image(Path(folder, "000001.png")), truth) > psnr(clip.blurry[1], truth) + 2
    assert "stednet-small" in guide.output_of("evdeblur deblur my-stereo-recording")
    assert len(list(Path("sharp-stereo/depth").iterdir())) == 3
    assert yaml.safe_load(Path("slow-desk/calibration.yaml").read_text()).get("threshold") is None
    assert len(list(Path("slow-motion/slow").glob("*.png"))) > 2 * 8
    before, after = results_in("runs/before"), results_in("runs/mine")
    assert before["dataset"]["fingerprint"] == after["dataset"]["fingerprint"]
    assert before["metrics"] != after["metrics"] and not after["on_training_data"]
