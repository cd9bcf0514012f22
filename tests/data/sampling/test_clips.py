from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import ROOT

from evdeblur.data.events.arrays import Events
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.events.views import Flips, Window
from evdeblur.data.formats.arrays import from_arrays
from evdeblur.data.sampling.clips import Augmentation, ClipKey, Clips
from evdeblur.data.sampling.inputs import Inputs
from evdeblur.data.sampling.order import SampleOrder

PARTS = ROOT / "tests" / "own_parts.py"


def recording_of(blurry, sharp, exposures, events):
    return replace(from_arrays(blurry, events, exposures), sharp=sharp, sharp_count=7)


@pytest.mark.parametrize("name", ["hflip", "vflip", "transpose", "reverse"])
@pytest.mark.parametrize("encoding", [{"intervals": 2, "bins": 3}, {"name": f"{PARTS}:Lopsided"}])
def test_augmenting_equals_recording_the_changed_scene(clip, name, encoding):
    """The second encoding keeps the polarities apart, and has a direction in x, y and t."""
    blurry, sharp = (
        [f[:, :40] for f in clip.blurry[:3]],
        [[f[:, :40] for f in s] for s in clip.sharp[:3]],
    )
    exposures, e = clip.exposures[:3], clip.events[clip.events.x < 40]
    e = e[(e.t - exposures[0][0]) % 2000 != 0]  # an event on a boundary belongs to the later side
    original = recording_of(blurry, sharp, exposures, e)
    if name == "reverse":
        mirrored = [(-end, -start) for start, end in exposures[::-1]]
        changed = recording_of(
            blurry[::-1], [s[::-1] for s in sharp[::-1]], mirrored, (-e.t, e.x, e.y, -e.p)
        )
    else:
        move, x, y = {
            "hflip": (lambda f: f[:, ::-1], 39 - e.x, e.y),
            "vflip": (lambda f: f[::-1], e.x, 39 - e.y),
            "transpose": (lambda f: f.swapaxes(0, 1), e.y, e.x),
        }[name]
        moved = [list(map(move, s)) for s in sharp]
        changed = recording_of(list(map(move, blurry)), moved, exposures, (e.t, x, y, e.p))

    def sample(recording, seed=0, **augmentation):
        clips = Clips([recording], Encoding(**encoding), (99, 99), Augmentation(**augmentation), 7)
        return clips[ClipKey(seed, 0, 1, 3)]

    def is_like(a, b):
        return all(torch.allclose(a[key], b[key], atol=1e-4) for key in a)

    drawn = [sample(original, seed, **{name: True}) for seed in range(8)]
    kinds = {(is_like(s, sample(original)), is_like(s, sample(changed))) for s in drawn}
    assert kinds == {(True, False), (False, True)}


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("part", ["voxel", "Lopsided", "WholeFrame"])
def test_any_window_and_flips_through_any_geometry(seed, part):
    """A sensor that lies any way round, beside the frame, gives what an aligned one would."""
    rng, size = np.random.default_rng(seed), (14, 19)
    t, x, y, p = (rng.integers(1, n, 900) for n in (1000, size[1] - 1, size[0] - 1, 3))
    aligned = from_arrays([np.zeros(size, "u1")], (t, x, y, p - 1), [(0, 1000)])
    lying, flips = Flips(*rng.integers(2, size=3)), Flips(*rng.integers(2, size=4))
    u, v = lying.points(x + 2, y + 1, (20, 25))
    sensor = replace(aligned, events=from_arrays(aligned.frames, (t, u, v, p - 1), [(0, 1)]).events)
    matrix = np.linalg.inv(lying.matrix((20, 25)) @ [[1, 0, 2], [0, 1, 1], [0, 0, 1]])
    rows, columns = np.indices(lying.size((20, 25)))
    table = (np.dstack([columns, rows, rows * 0 + 1]) @ matrix.T)[..., :2].astype("f4")

    encoding = Encoding(part if part == "voxel" else f"{PARTS}:{part}")
    window = Window(*rng.integers(4, size=2).tolist(), 9, 12)
    seen = Window(0, 0, *size) if part == "WholeFrame" else window
    inside = (x >= seen.left) & (x < seen.left + seen.width)
    inside &= (y >= seen.top) & (y < seen.top + seen.height)
    a, b, time, sign = x - seen.left, y - seen.top, t / 1000, 2 * p - 3
    a, b = seen.width - 1 - a if flips.hflip else a, seen.height - 1 - b if flips.vflip else b
    a, b = (b, a) if flips.transpose else (a, b)
    time, sign = (1 - time, -sign) if flips.reverse else (time, sign)
    expected = encoding.finish(
        encoding(Events(time, a, b, sign)[inside].sorted(), flips.size(seen.size))
    )
    if part == "WholeFrame":
        marks = np.zeros(size, bool)
        window.cut(marks)[:] = True
        expected = expected[:, flips.image(marks)].reshape(-1, *flips.size(window.size))
    inner = np.s_[:, 1:-1, 1:-1]  # under a homography, the encoding also sees past the window
    for recording in (aligned, replace(sensor, homography=matrix), replace(sensor, rectify=table)):
        found = Inputs(recording, encoding).events(0, window, flips)
        np.testing.assert_allclose(found[inner], expected[inner], atol=1e-4)


def test_crops_match_and_clips_stay_in_their_sequence():
    """Each frame's red is its number; green and the events both mark the same pixels."""
    marks = np.random.default_rng(0).random((20, 30)) < 0.3
    rows, columns = np.nonzero(marks)

    def numbered(numbers):
        frames = [np.dstack([marks * 0 + n, marks * 255, marks * 0]).astype("u1") for n in numbers]
        times = np.repeat(np.arange(len(numbers)) * 10 + 5, len(rows))
        events = times, np.tile(columns, len(numbers)), np.tile(rows, len(numbers)), times * 0 + 1
        return recording_of(
            frames, [[f] * 7 for f in frames], [(t - 4, t + 4) for t in times[:: len(rows)]], events
        )

    clips = Clips([numbered([1, 2, 3]), numbered([9])], Encoding(), (8, 12), Augmentation())
    samples = [clips[ClipKey(0, 0, number, 5)] for number in range(len(clips))]
    numbers = [(s["frames"][:, 0, 0, 0] * 255).round().tolist() for s in samples]
    assert numbers == [[1, 1, 1, 2, 3], [1, 1, 2, 3, 3], [1, 2, 3, 3, 3], [9] * 5]
    for s in samples:
        torch.testing.assert_close(s["events"].sum(1), s["frames"][:, 1])
        torch.testing.assert_close(s["sharp"][0], s["frames"][2])
    assert not torch.equal(samples[0]["events"], samples[1]["events"])


def test_true_disparity_is_cropped_and_flipped_with_its_frame(clip):
    recording = recording_of(clip.blurry, clip.sharp, clip.exposures, clip.events)
    maps = [clip.blurry[0][..., 0] / np.float32(255), None, None, None]
    parts = [replace(recording, disparity=maps)], Encoding(), (9, 14), Augmentation(vflip=True)
    for seed in range(4):
        known, unknown = (Clips(*parts, disparity=True)[ClipKey(seed, 0, k, 1)] for k in (0, 1))
        assert torch.equal(known["disparity"], known["frames"][0, :1])
        assert unknown["disparity"].shape == (1, 9, 14) and unknown["disparity"].isnan().all()


@pytest.mark.parametrize(("size", "batch"), [(7, 4), (3, 8), (12, 4)])
def test_each_epoch_has_each_sample_once_however_a_batch_is_split(size, batch):
    order = SampleOrder(size, batch, seed=1, clip_lengths=[5])
    keys = [key for step in range(size) for key in order.step(step)]
    for epoch in range(batch):
        assert sorted(k.number for k in keys if k.epoch == epoch) == list(range(size))
    parts = [part for rank in range(2) for part in order.batches(range(2, 3), rank, 2, 2)]
    assert sorted(key for part in parts for key in part) == sorted(order.step(2))
