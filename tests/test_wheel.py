"""The installed package, used from a folder that has a `data.py` of its own."""

import ast
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from helpers import ROOT, files_shown_in, make_clip, results_in, write_plain


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_trains_tests_and_deblurs(tmp_path):
    run(
        sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist", cwd=ROOT
    )
    venv.create("env", symlinks=True)
    python = tmp_path / "env/bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        *Path("dist").iterdir(),
    )
    # The dependencies are borrowed. The editable install's own .pth file is not read this way.
    (site,) = Path("env").glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert not (site / "data").exists()

    Path("data.py").write_text("MINE = 1")
    write_plain(Path("scene"), make_clip(frames=5))
    clean = {"env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    script = (
        "import data, evdeblur.data, evdeblur.cli as cli; assert data.MINE;"
        "assert 'site-packages/evdeblur/data/' in evdeblur.data.__file__;"
        "assert not cli.main(['test', '--checkpoint', 'runs/demo/last.safetensors']);"
        "assert not cli.main(['simulate', '-o', 'simulated']);"
        "assert not cli.main(['deblur', 'scene', '-o', 'sharp'])"
    )
    small = ["data.simulated.test_size=[32,32]", "train.steps=2", "train.workers=1"]
    run(tmp_path / "env/bin/evdeblur", "train", "--config", "demo", *small, **clean)
    run(python, "-c", script, **clean)
    script = files_shown_in((ROOT / "docs/extending.md").read_text())["own_loop.py"]
    Path("own_loop.py").write_text(script.replace("scenes=40", "scenes=2"))
    scores = ast.literal_eval(run(python, "own_loop.py", **clean))
    assert scores.keys() == {"psnr", "ssim"} and scores["psnr"] > 15
    assert results_in("runs/demo")["frames"] + results_in("runs/demo")["still"]["frames"] == 40
    assert len(list(Path("sharp").glob("*.png"))) == 5


def test_only_its_spec_and_its_settings_name_a_built_in_model():
    for path in (ROOT / "evdeblur").rglob("*.py"):
        names = [
            n.value for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.Constant)
        ]
        may_name_one = path.parent.name == "models" or path == ROOT / "evdeblur/config/models.py"
        assert may_name_one or not {"cmta", "stednet"} & set(names), path
