"""Colour must not change a score in silence: swapped channels, and sweeps in grey."""

import csv
import warnings
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import psnr, results_in, save_image, write_plain

import evdeblur
from evdeblur.config import load_config
from evdeblur.evaluation.channel_order import has_swapped_colours
from evdeblur.models.checkpoints import read_checkpoint, save_checkpoint

SWAPPED = "Red and blue seem to be swapped"


def test_score_names_the_files_whose_red_and_blue_are_swapped(clip, cli):
    write_plain(Path("rec"), clip)
    assert SWAPPED not in cli("score", "rec/frames", "rec")
    results = [frame[..., ::-1] if k == 2 else frame for k, frame in enumerate(clip.blurry)]
    for k, result in enumerate(results):
        save_image(Path(f"theirs/{k:06d}.png"), result)
    printed = cli("score", "theirs", "rec", "-o", "out")
    assert SWAPPED in printed
    assert f"1 of 4 frame(s): {Path('theirs/000002.png')}." in printed
    stored = results_in("out")
    assert SWAPPED in stored["notices"][0]
    as_they_are = [psnr(a, b[3]) for a, b in zip(results, clip.sharp, strict=True)]
    assert stored["metrics"]["psnr"] == pytest.approx(np.mean(as_they_are))
    assert SWAPPED in cli("score", "theirs", "rec", "--grey")  # whose luminance is wrong too


def test_the_python_call_warns_of_them(clip):
    with pytest.warns(UserWarning, match=SWAPPED):
        evdeblur.score(clip.blurry[0][..., ::-1], clip.sharp[0][3])
    with warnings.catch_warnings(action="error"):
        evdeblur.score(clip.blurry[0], clip.sharp[0][3])


def test_only_a_swap_is_taken_for_one():
    rng = np.random.default_rng(0)
    photographs = [skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea()]
    for k in range(60):
        height, width = rng.integers(48, 200, 2)
        top, left = rng.integers(100, size=2)
        truth = photographs[k % 3][top : top + height, left : left + width] / np.float32(255)
        noise = rng.normal(0, 0.03, truth.shape).astype("f4")
        result = cv2.blur(truth, (int(rng.integers(1, 12)), 1)) + noise
        grey = truth.mean(2, keepdims=True)
        assert has_swapped_colours(result[..., ::-1], truth)
        for unswapped in (result, 0 * result, noise + 0.5, grey, grey.repeat(3, 2)):
            assert not has_swapped_colours(unswapped, truth)
        assert not has_swapped_colours(result, grey)
        assert not has_swapped_colours(grey + noise, grey.repeat(3, 2))
    red = np.array([[[200, 0, 0]]], "u1")
    assert has_swapped_colours(red[..., ::-1], red)


def test_a_sweep_in_grey_says_so_whatever_the_order_of_its_weights(tiny_cmta, cli):
    weights = read_checkpoint(tiny_cmta)
    config = load_config(weights.config.model_dump(mode="json"), ["test.grey=true"])
    save_checkpoint(Path("grey.safetensors"), weights.tensors, config, 3, 3, weights.origin)
    colour, grey = f"--checkpoint=A={tiny_cmta}", "--checkpoint=B=grey.safetensors"

    def sweep(*words):
        small = ["data.simulated.test_scenes=1", "data.simulated.frames=1", "test.pictures=0"]
        small.append("data.allow_misfit=true")  # which spares checking the fit
        printed = cli("sweep", "drop=0,1", *words, *small, "-o", "out")
        rows = csv.DictReader(Path("out/sweep.csv").read_text().splitlines())
        return printed, {row["method"]: row["psnr"] for row in rows}

    printed, grey_first = sweep(grey, colour)
    assert "The config of B has test.grey, so every method is scored in grey." in printed
    assert set(grey_first) == {"A (in grey)", "B (in grey)"}
    assert sweep(colour, grey)[1] == grey_first
    printed, in_colour = sweep(grey, "test.grey=false")
    assert "in grey" not in printed
    assert list(in_colour) == ["B"]
    assert in_colour["B"] != grey_first["B (in grey)"]
