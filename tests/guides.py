"""Follows a guide of docs/guides as its reader would, with only sizes and paths changed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, files_shown_in, shell_lines_in
from torch.distributed.run import parse_args as parse_torchrun

GUIDES = ROOT / "docs" / "guides"

# Any other command of a guide is run, or fails the test.
NOT_RUN = {
    "tensorboard --logdir runs": "it serves pages until it is stopped",
    "git clone https://github.com/mingyuan-lin/St-ED_code": "it is a download",
    "pip install faery rosbags": "it is a download, and the tests' environment has both",
}

_TINY_SCENES = (
    "data.simulated.frames=1 data.simulated.train_scenes=2 data.simulated.test_size=[32,32]"
)
_TINY_RUN = "train.steps=1 train.crop=16 train.watch_frames=0 test.pictures=0"
SMALLER = {
    " /data/": " data/",
    "=/data/": "=data/",
    "=/scratch/": "=scratch/",
    "--toy": f"--toy {_TINY_RUN} {_TINY_SCENES} data.simulated.test_scenes=1",
    "train.steps=20": f"{_TINY_RUN} {_TINY_SCENES} data.simulated.val_scenes=0",
    "train.steps=500": "train.steps=2 train.watch_frames=0",
    "evdeblur prepare": "evdeblur prepare --workers 1",
    "--gpus 4": "--gpus 1",
}


class Guide:
    def __init__(self, name, cli, capsys):
        self.text = (GUIDES / name).read_text(encoding="utf-8")
        self.files = files_shown_in(self.text)
        self.printed = {}  # by each command, as the guide has it
        self.cli = cli
        self.capsys = capsys

    def follow(self):
        for name, content in self.files.items():
            Path(name).write_text(content)
        for line in shell_lines_in(self.text):
            if line in NOT_RUN:
                continue
            small = line
            for large, replacement in SMALLER.items():
                small = small.replace(large, replacement)
            self.printed[line] = self.run(shlex.split(small))

    def output_of(self, start):
        """What the last command that starts so has printed."""
        return [text for line, text in self.printed.items() if line.startswith(start)][-1]

    def assert_shows_true_output(self, other_blocks=()):
        """Each line of a `text` block was printed, but for its numbers. Other blocks are named by
        their starts."""
        printed = _without_numbers("\n".join(self.printed.values()))
        for block in re.findall(r"```text\n(.*?)```", self.text, re.S):
            if not block.startswith(other_blocks):
                for line in block.splitlines():
                    assert _without_numbers(line) in printed, line

    def run(self, words):
        match words:
            case ["evdeblur", *arguments, ">", file]:
                Path(file).write_text(self.cli(*arguments))
                return ""
            case ["evdeblur", *arguments] | [sys.executable, "-m", "evdeblur", *arguments]:
                return self.cli(*arguments)
            case ["python", "-c", code]:
                exec(code, {})
                return self.capsys.readouterr().out
            case ["torchrun", *arguments]:
                return self._torchrun(arguments)
            case ["sbatch", *_, "--wrap", script]:
                return self._job_array(script)
            case ["sbatch", *arguments]:  # the script itself has tests/training/test_slurm.py
                return self.cli("train", *arguments[arguments.index("train.slurm") + 1 :])
        pytest.fail(f"Teach Guide.run this command, or give a reason in NOT_RUN: {words}")

    def _torchrun(self, arguments):
        """Real ranks where the guide says CPU. A command that needs GPUs runs as one rank."""
        launch = parse_torchrun(arguments)
        assert launch.module
        if "device=cpu" not in arguments:
            return self.run([launch.training_script, *launch.training_script_args])
        command = [sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1"]
        loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
        return _output_of([*command, *arguments], loopback)

    def _job_array(self, script):
        """Without Slurm: the script picks each task's line, which then runs in this process."""
        printed = ""
        for task in range(1, len(Path("jobs.txt").read_text().splitlines()) + 1):
            picking = ["sh", "-c", script.removesuffix("| sh")]
            line = _output_of(picking, {"SLURM_ARRAY_TASK_ID": str(task)})
            for command in line.split(" && "):
                printed += self.run(shlex.split(command))
        return printed


def _output_of(command, environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _without_numbers(text):
    """Nor a run's length, a table's rules, its mark of the best score, or any space."""
    text = re.sub(r"(?<=fingerprint )\w+|, \d+ steps", "", text)
    return re.sub(r"[\d\s.,*-]", "", text)
