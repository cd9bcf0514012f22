import copy
import csv
import io
import json
import shlex
import shutil
import subprocess
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
import torch
from helpers import TOY_MODEL, load_image, results_in, save_image

import evdeblur
from evdeblur.cli import main
from evdeblur.config import load_config
from evdeblur.models.building import create_model
from evdeblur.runs.identity import full_recipe
from evdeblur.tables import read_table, shipped_tables
from evdeblur.tables.quoting import summarise_with_quoted
from evdeblur.tables.reproducing import jobs_for
from evdeblur.tables.running import command_lines, run_jobs
from evdeblur.training.trainer import Trainer

AWKWARD = "a_b & 50%"
RUNNABLE = ("CMTA", "St-EDNet", "EDI", "EFNet", "RED-Net", "NAFNet", "Restormer", "MPRNet")


def jobs_of(name, root="runs", toy=True, overrides=(), seeds=1):
    _, spec = read_table(name)
    rows = spec.all_rows()
    return [job for row in rows for job in jobs_for(row, Path(root), seeds, toy, overrides)]


SMALL_SCALE = [name for name in shipped_tables() if name.startswith(("small", "street"))]


@pytest.mark.parametrize("name", [n for n in shipped_tables() if n not in SMALL_SCALE])
def test_each_of_our_rows_has_a_config_that_builds(name, cli):
    table = read_table(name)[1]
    for part in table.sections:
        for row in part.rows:
            ours = not table.others or row.label.startswith(RUNNABLE)
            assert (row.config is not None) == ours
            if row.config:
                assert load_config(row.config).data.name == part.dataset
                with torch.device("meta"):
                    evdeblur.build_model(row.config)
    assert {job.settings().data.name for job in jobs_of(name)} == {"simulated"}
    assert cli("table", name).count("not run") == len(jobs_of(name))


def pixels_of_a_step(config):
    return config.train.batch * np.prod(config.train.crop or config.data.simulated.size)


@pytest.mark.parametrize("name", SMALL_SCALE)
def test_a_small_scale_tables_rows_differ_but_have_equal_data_and_steps(name):
    configs = [job.settings() for job in jobs_of(name, toy=False)]
    budgets = {(c.data, c.train.steps, pixels_of_a_step(c)) for c in configs}
    assert len(budgets) == len({c.data for c in configs}) == (2 if "neighbours" in name else 1)
    assert len({repr(full_recipe(config)) for config in configs}) == len(configs) > 1
    with torch.device("meta"):
        assert all(list(create_model(config).parameters()) for config in configs)


@pytest.fixture
def save(cli, tiny_cmta):
    """Writes results as a run of a shipped config on GoPro would."""
    cli("test", "--checkpoint", tiny_cmta, "output=template")
    template = results_in("template")

    def write(folder, config, psnr, *overrides, frames=1089, **changes):
        results = copy.deepcopy(template)
        settings = load_config(config, overrides).model_dump(mode="json")
        results["checkpoint"] |= {"config": settings, "sha256": folder}
        results["dataset"] |= {
            "name": "gopro",
            "preparation": [],
            "sequences": 11,
            "frame_size": [720, 1280],
        }
        results["frames"] = frames
        results["metrics"]["psnr"] = psnr
        for key, value in changes.items():
            results[key] |= value
        Path("runs", folder).mkdir(parents=True)
        Path("runs", folder, "results.json").write_text(json.dumps(results))

    return write


def figures(cli, name="cmta-4"):
    rows = csv.DictReader(cli("table", name, "--format", "csv").splitlines())
    return [row for row in rows if row["metric"] == "psnr" and row["ours"]]


def test_seeds_give_a_mean_and_spread_beside_the_quoted_figure(save, cli):
    for seed, psnr in enumerate((34.0, 34.3, 34.9)):
        save(f"v1/seed-{seed}", "cmta/ablations/ver1", psnr, f"seed={seed}")
    quoted, line = (s for s in cli("table", "cmta-4").splitlines() if s.startswith("Ver.1"))
    assert quoted.index("34.65") == line.index("34.40")
    assert quoted.startswith("Ver.1†")
    assert "34.40 ± 0.46 (-0.25)" in line
    assert line.endswith("v1 (3 seeds)")
    assert figures(cli, "cmta-5") == []


def test_what_differs_is_never_averaged_nor_put_in_one_column(save, cli):
    save("plain", "cmta/gopro", 30)
    save("protocol", "cmta/gopro", 31, protocol={"name": "skimage", "ssim": "skimage"})
    save("data", "cmta/gopro", 32, dataset={"fingerprint": "other"})
    save("recipe", "cmta/gopro", 33, "train.lr=1")
    save("flips", "cmta/gopro", 34, options={"ensemble": True})
    save("early", "cmta/gopro", 35, checkpoint={"step": 1, "finished": False})
    save("noisy", "cmta/gopro", 37, dataset={"fingerprint": "noisy", "degrade": {"noise": 3}})
    save("other dataset", "cmta/evrb", 36, dataset={"name": "evrb", "fingerprint": "evrb"})
    rows = {row["run"]: row for row in figures(cli)}
    marked = {"recipe (other recipe)", "flips (self-ensemble)", "early (before the last step)"}
    assert set(rows) == {"plain", "protocol", "data"} | marked
    assert len({row["measured_on"] for row in rows.values()}) == 3
    assert {rows[run]["measured_on"] for run in marked} == {rows["plain"]["measured_on"]}
    assert rows["protocol"]["difference"] == ""
    assert [row["ours"] for row in figures(cli, "cmta-3")] == ["36.0"]


@pytest.mark.parametrize(
    "change",
    [
        {"frames": 2},
        {"dataset": {"split": "train"}},
        {"dataset": {"frame_size": [260, 320]}},
        {"dataset": {"preparation": [{"corrections": {"time_offset": 3}}]}},
        {"dataset": {"preparation": [{"degrade": {"noise": 3}}]}},
        {"dataset": {"preparation": [{"interpolator": "opencv-dis"}]}},
    ],
)
def test_only_the_published_data_whole_stands_beside_the_papers_figure(save, cli, change):
    save("run", "cmta/gopro", 99, **change)
    assert figures(cli)[0]["difference"] == ""
    assert "36.55 *" in cli("table", "cmta-4")


def test_the_published_benchmark_is_followed_by_the_quoted_figure(save):
    save("run", "efnet/gopro", 35.40)
    assert "SSIM 0.972. Ours differs by PSNR -0.06" in summarise_with_quoted(results_in("runs/run"))


def test_an_ablation_is_not_taken_for_the_papers_model(save, cli):
    save("v3", "cmta/ablations/ver3", 30)
    assert [row["method"] for row in figures(cli, "cmta-1")] == ["cmta (crife=false)"]


@pytest.mark.parametrize("start", ["runs/base/seed-0/last.safetensors", "toy/last.safetensors"])
@pytest.mark.parametrize("change", ["train.steps=2", "train.batch=2"])
def test_a_run_with_another_recipe_goes_to_the_nearest_row(save, cli, start, change):
    tuning = "{init: runs/base/seed-0/last.safetensors, epochs: 100}"
    Path("longer.yaml").write_text(f"base: cmta/gopro\ntrain: {tuning}")
    rows = "[{label: Base, config: cmta/gopro}, {label: Longer, config: longer.yaml}]"
    Path("table.yaml").write_text(f"columns: [psnr]\nrows: {rows}")
    save("a", "cmta/gopro", 30, change)
    save("b", "longer.yaml", 31, change, f"train.init={start}")
    shown = {row["method"].split()[0]: float(row["ours"]) for row in figures(cli, "table.yaml")}
    assert shown == {"Base": 30, "Longer": 31}


def compiled(pdflatex, file):
    done = subprocess.run(
        [pdflatex, "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape",
         Path(file).name],
        cwd=Path(file).parent, capture_output=True, text=True, errors="replace",
    )  # fmt: skip
    assert done.returncode == 0, done.stdout
    assert Path(file).with_suffix(".pdf").exists()
    return done.stdout


def test_a_runs_name_stays_text(save, cli, pdflatex):
    names = [AWKWARD, r"\input{x} $y^2$ #~", "=1+1", "<b>[x](y)|*", "é 数据"]
    for k, name in enumerate(names):
        save(name, "cmta/gopro", 30, f"train.lr={k + 1}")
    cli("table", "cmta-1", "--by-sequence", "-o", "out")
    Path("out/paper.tex").write_text(
        r"\documentclass{article}\usepackage{graphicx}\begin{document}\input{cmta-1}\typeout{LAST}\end{document}"
    )
    assert "LAST" in compiled(pdflatex, "out/paper.tex")
    compiled(pdflatex, "out/cmta-1.tex")
    assert r"a\_b \& 50\%" in Path("out/cmta-1.tex").read_text()
    assert r"&lt;b&gt;\[x\](y)\|\*" in Path("out/cmta-1.md").read_text()
    assert ",'=1+1 (other recipe)," in Path("out/cmta-1.csv").read_text()


def test_bad_results_and_names(refused):
    assert "cmta-1, cmta-2" in refused("table", "cmta-9")
    Path("results.json").write_text('{"format_version": 1, "metr')
    assert "results.json cannot be read" in refused("table", "cmta-1", "results.json")


def reproduce(*arguments, status=0):
    printed = io.StringIO()
    with redirect_stdout(printed):
        assert main(["reproduce", *arguments]) == status
    return printed.getvalue()


@pytest.mark.parametrize(("name", "rows"), [("cmta-4", 4), ("stednet-VI", 5)])
def test_a_toy_table_from_one_command(name, rows):
    printed = reproduce(name, "--toy", "train.steps=2")
    assert "NOT THE PAPER'S DATA" in printed
    assert "not run" not in printed
    (written,) = Path("runs/toy/tables").glob("*.csv")
    scores = [
        r
        for r in csv.DictReader(written.read_text().splitlines())
        if r["metric"].startswith("psnr")
    ]
    assert len({row["ours"] for row in scores}) == len(scores) == rows
    assert {row["difference"] for row in scores} == {""}
    jobs = jobs_of(written.stem, "runs/toy", overrides=["train.steps=2"])
    assert all(job.is_finished() for job in jobs)
    assert not any(job.is_finished() for job in jobs_of(written.stem, "runs/toy"))


def test_a_short_trial_shows_its_length_and_is_not_stretched(capsys):
    row = ["cmta-4", "--toy", "--row", "Ver.1"]
    assert "(other recipe, 2 steps)" in reproduce(*row, "train.steps=2")
    reproduce(*row, "train.steps=4", status=1)
    assert "holds a run of 2 steps, but 4 steps are asked for" in capsys.readouterr().err


def test_listed_commands_keep_their_arguments_whole():
    lines = reproduce(
        "stednet-3", "--list", "--seeds", "2", "--dataset", "mvsec", "data.root=a b; $(c)"
    ).splitlines()
    assert len(lines) == 1 + 2 + 2  # EDI, and two seeds each of RED-Net and St-EDNet
    assert all("data.root=a b; $(c)" in shlex.split(line) for line in lines)


def test_a_users_table_is_run_compiled_swept_and_never_stale(plain, clip, cli, pdflatex):
    Path("mine.yaml").write_text(
        f"model: {{name: '{TOY_MODEL}'}}\ndata: {{name: recording, root: '{plain}'}}\n"
        "train: {steps: 2, batch: 2, crop: 16}",
        encoding="utf-8",
    )
    Path("table.yaml").write_text(
        """
        title: Ours & theirs
        columns: [psnr, parameters, flops, time]
        size: [256, 256]
        seeds: 2
        rows:
          - {label: Rival, quoted: {psnr: 3.5}, source: A paper}
          - {label: EDI, config: mine.yaml, method: edi}
          - {label: Ours, config: mine.yaml}
          - {label: Faster, config: mine.yaml, overrides: [train.lr=0.1]}
        """
    )
    printed = reproduce("table.yaml")
    assert printed.count("(2 seeds)") == cli("table", "table.yaml").count("(2 seeds)") == 2
    assert "FLOPs, two for each multiply-add, are for one frame of 256x256" in printed
    assert "Costs are those of a frame whose whole clip is computed (" in printed
    rows = list(csv.DictReader(Path("runs/tables/table.csv").read_text().splitlines()))
    flops = next(row for row in rows if (row["method"], row["metric"]) == ("Ours", "flops"))
    assert float(flops["ours"]) == pytest.approx(2 * 256**2 * (19 * 9 * 4 + 4 * 3) / 1e9)
    compiled(pdflatex, "runs/tables/table.tex")
    assert Path("runs/tables/table.tex").read_text().count(r"\textbf") == 1
    assert "5 of 5 jobs are finished" in reproduce("table.yaml")

    methods = ["--checkpoint", "Ours=runs/mine", "--method", "edi", "--config", "mine.yaml"]
    cli("sweep", "drop=0,1", *methods, "-o", "sweep")
    swept = list(csv.DictReader(Path("sweep/sweep.csv").read_text().splitlines()))
    ours = next(row for row in rows if (row["method"], row["metric"]) == ("Ours", "psnr"))
    assert (swept[0]["method"], swept[0]["seeds"]) == ("Ours (on training data)", "2")
    assert (swept[0]["psnr"], swept[0]["psnr_spread"]) == (ours["ours"], ours["spread"])
    cli("score", plain / "frames", plain, "-o", "blurry")  # EDI without events changes nothing
    assert float(swept[3]["psnr"]) == pytest.approx(results_in("blurry")["metrics"]["psnr"])

    weights = "Ours=runs/mine/seed-0/last.safetensors"
    assert "mine/weights-last" in reproduce("table.yaml", "--row", "Ours", "--weights", weights)
    save_image(plain / "sharp/000003.png", clip.sharp[3][0])
    assert not any(job.is_finished() for job in jobs_of("table.yaml", toy=False))


def test_rows_whose_configs_state_a_precision_keep_their_own_runs(plain, cli):
    settings = {"model": {"name": TOY_MODEL}, "data": {"name": "recording", "root": str(plain)}}
    for name, lr in (("slow", 0.001), ("fast", 0.1)):
        own = {"precision": "float32", "train": {"steps": 1, "lr": lr, "watch_frames": 0}}
        Path(f"{name}.yaml").write_text(json.dumps(settings | own))
    rows = "[{label: Slow, config: slow.yaml}, {label: Fast, config: fast.yaml}]"
    Path("table.yaml").write_text(f"columns: [psnr]\nrows: {rows}")
    assert "other recipe" not in reproduce("table.yaml", "test.pictures=0")
    lines = csv.DictReader(cli("table", "table.yaml", "--format", "csv").splitlines())
    shown = {line["method"].split()[0]: float(line["ours"]) for line in lines}
    for row, run in (("Slow", "runs/slow/seed-0"), ("Fast", "runs/fast/seed-0")):
        assert shown[row] == pytest.approx(results_in(run)["metrics"]["psnr"])


@pytest.fixture
def two_stages(plain):
    """A table whose second row fine-tunes the first."""
    settings = {"model": {"name": TOY_MODEL}, "data": {"name": "recording", "root": str(plain)}}
    settings |= {"train": {"steps": 4, "save_every": 2, "watch_frames": 0}, "test": {"pictures": 0}}
    Path("first.yaml").write_text(json.dumps(settings))
    tuning = "{init: runs/first/seed-0/last.safetensors}"
    Path("second.yaml").write_text(f"base: first.yaml\ntrain: {tuning}")
    rows = "[{label: First, config: first.yaml}, {label: Second, config: second.yaml}]"
    Path("table.yaml").write_text(f"columns: [psnr]\nrows: {rows}")


def test_a_row_never_starts_from_half_trained_weights(two_stages, cli, refused, monkeypatch):
    assert len(cli("reproduce", "table.yaml", "--list").splitlines()) == 1
    save = Trainer.save

    def save_and_stop(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "save", save_and_stop)
        assert main(["reproduce", "table.yaml", "--row", "First"]) != 0
    assert Path("runs/first/seed-0/last.safetensors").exists()
    said = refused("reproduce", "table.yaml", "--row", "Second")
    assert "whose training has not finished" in said and not Path("runs/second").exists()
    assert cli("reproduce", "table.yaml", "--row", "Second", "--list") == ""

    cli("reproduce", "table.yaml", "--row", "First")
    assert "second.yaml" in cli("reproduce", "table.yaml", "--list")
    assert "not run" not in cli("reproduce", "table.yaml")


def test_side_by_side_a_row_waits_for_the_row_that_it_starts_from(two_stages, monkeypatch):
    steps = []

    class Process:
        def __init__(self, line, **_):
            self.config = line[line.index("--config") + 1]
            steps.append(Path(self.config).stem)

        def wait(self):
            time.sleep(0.1)
            return 0

        def terminate(self):
            pass

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(subprocess, "Popen", Process)
    assert run_jobs(jobs_of("table.yaml", toy=False), 2) == [0, 0]
    assert steps == ["first", "first", "second", "second"]


def test_a_table_keeps_a_run_that_train_made_with_the_same_overrides(two_stages, cli):
    cli("train", "--config", "first.yaml", "train.steps=1")
    cli("reproduce", "table.yaml", "--row", "First", "train.steps=1")
    Path("second.yaml").write_text("base: first.yaml\ntrain: {lr: 0.1}")
    assert "not run" not in cli("reproduce", "table.yaml", "--row", "Second", "train.steps=1")


def test_gpus_are_shared_out_so_that_each_batch_divides(monkeypatch):
    seen = []

    class Process:
        def __init__(self, line, env, **_):
            seen.append((env["CUDA_VISIBLE_DEVICES"], "--nproc-per-node=2" in line))

        def wait(self):
            time.sleep(0.05)
            return 0

        def terminate(self):
            pass

    jobs = jobs_of("cmta-4", toy=False)
    assert "--nproc-per-node=4" in command_lines(jobs[0], 8)[0]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(subprocess, "Popen", Process)
    assert run_jobs(jobs, 8) == [0] * 4
    assert sorted(seen) == [(pair, True) for pair in ("0,1", "2,3", "4,5", "6,7") for _ in "ab"]


def test_a_datasets_name_is_known_in_any_spelling_and_digits_stay(save, cli):
    save("mine", "cmta/gopro", 30, frames=2)
    rows = "[{label: a, results: runs}, {label: b, quoted: {ssim: 0.920}, source: c}]"
    Path("t.yaml").write_text(f"dataset: GoPro\nrows: {rows}")
    assert "[1] as quoted" in cli("table", "t.yaml")
    assert " 0.920 " in cli("table", "t.yaml")


def test_a_quoted_figure_is_no_rival_of_results_on_the_embedded_scenes(tiny_cmta, cli):
    cli("test", "--checkpoint", tiny_cmta, "output=run")
    rows = "[{label: Rival, quoted: {psnr: 99}, source: A paper}, {label: Ours, results: run}]"
    Path("t.yaml").write_text(f"rows: {rows}")
    printed = cli("table", "t.yaml")
    assert "[1] as quoted" in printed and "*" not in printed
    Path("t.yaml").write_text(f"dataset: Our scenes\nrows: {rows}")
    assert "99.00 *" in cli("table", "t.yaml")


def test_a_runs_folder_does_not_stand_for_the_baselines_tested_below_it(save, cli):
    for folder, psnr in (("demo", 33), ("demo/again", 34), ("demo/edi", 31)):
        save(folder, "cmta/gopro", psnr)
    edi = results_in("runs/demo/edi") | {"method": "edi", "checkpoint": {}}
    Path("runs/demo/edi/results.json").write_text(json.dumps(edi))
    for place, found in (("demo", {33, 34}), ("demo/edi", {31}), ("", {31, 33, 34})):
        Path("t.yaml").write_text(f"rows: [{{label: Ours, results: runs/{place}}}]")
        assert {float(row["ours"]) for row in figures(cli, "t.yaml")} == found


def test_sequences_and_the_interval_of_a_difference(save, cli, refused):
    rng = np.random.default_rng(0)
    frames = rng.integers(10, 200, 11)
    gains = rng.normal(0.5, 1, 11)
    for folder, seed, psnrs in (
        ("a", 0, 29 + gains),
        ("a", 1, 31 + gains),
        ("b", 0, 30 + 0 * gains),
    ):
        save(
            f"{folder}/seed-{seed}", "cmta/gopro", np.average(psnrs, weights=frames), f"seed={seed}"
        )
        file = Path(f"runs/{folder}/seed-{seed}/results.json")
        each = [
            {"frames": int(n), "metrics": {"psnr": p}} for n, p in zip(frames, psnrs, strict=True)
        ]
        sequences = {f"take_{k}": scores for k, scores in enumerate(each)}
        file.write_text(json.dumps(json.loads(file.read_text()) | {"sequences": sequences}))
    rows = "[{label: A, results: runs/a}, {label: B, results: runs/b}]"
    Path("t.yaml").write_text(f"columns: [psnr]\nrows: {rows}")
    printed = cli("table", "t.yaml", "--by-sequence", "--compare", "A", "B", "-o", "out")
    assert f"take_0    {30 + gains[0]:.2f} ± 1.41 *  30.00" in printed
    assert f"PSNR of A minus B: {np.average(gains, weights=frames):+.2f}, with a 95%" in printed
    *rows, difference = csv.DictReader(Path("out/t.csv").read_text().splitlines())
    assert [float(row["ours"]) for row in rows[1:12]] == pytest.approx(30 + gains)
    expected = scipy.stats.bootstrap(
        (gains, frames),
        lambda d, n, axis: np.average(d, axis, n),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    assert [float(difference[end]) for end in ("low", "high")] == pytest.approx(expected, abs=0.03)
    assert "These rows have results: A, B" in refused("table", "t.yaml", "--compare", "A", "C")


def test_a_users_metric_reaches_tables_and_sweeps(plain, cli, refused):
    Path("m.py").write_text(
        "def Worst(result, truth):\n    return (result - truth).abs().max()\n"
        "Worst.higher_is_better = False\n"
    )
    Path("c.yaml").write_text(
        "data: {name: recording, root: 'my recording é'}\ntest: {metrics: [{name: 'm.py:Worst'}]}",
        encoding="utf-8",
    )
    rows = (
        "[{label: EDI, config: c.yaml, method: edi}, {label: No, config: c.yaml, method: blurry}]"
    )
    Path("t.yaml").write_text(f"columns: [Worst]\nrows: {rows}")
    printed = reproduce("t.yaml")
    scores = [results_in(f"runs/c/{method}")["metrics"]["Worst"] for method in ("edi", "blurry")]
    assert f"{min(scores):.4f} *" in printed
    cli("sweep", "drop=0,1", "--method=blurry", "--config=c.yaml", "--metric=Worst", "-o", "out")
    swept = csv.DictReader(Path("out/sweep.csv").read_text().splitlines())
    assert float(next(swept)["Worst"]) == scores[1]
    Path("t.yaml").write_text(f"columns: [Wurst]\nrows: {rows}")
    assert "Wurst, which no result has" in refused("table", "t.yaml")


def test_a_figure_of_runs_is_that_of_their_predictions(tiny_cmta, plain, cli, refused):
    data = ["data.name=recording", f"data.root={plain}", "data.allow_misfit=true"]
    cli("test", "--checkpoint", tiny_cmta, *data, "test.save_frames=true", "output=tested")
    images = [f"Blurry input={plain}/frames", f"Ours=tested/predictions/{plain.name}"]
    files = [f"{folder}/000001.png" for folder in (*images, f"--truth={plain}/sharp")]
    cli("figure", *files, "-o", "files.png")
    for k, run in enumerate((tiny_cmta.parent, "tested")):
        cli("figure", f"Ours={run}", *data, "--frame", "000001", "-o", f"{k}.png")
        assert (load_image(Path(f"{k}.png")) == load_image(Path("files.png"))).all()
    assert "not one frame" in refused("figure", "tested", *data, "--frame", "9", "-o", "x.png")


def test_a_sweep_without_truth_stops_after_its_first_test(plain, refused):
    shutil.rmtree(plain / "sharp")
    data = "--config=demo", "data.name=recording", f"data.root={plain}"
    printed = refused("sweep", "drop=0,1", "--method=blurry", *data, "-o", "out")
    assert "needs sharp frames" in printed and "drop=1" not in printed
