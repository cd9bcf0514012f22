from dataclasses import replace

import numpy as np
import pytest
from helpers import voxelise

from evdeblur.data.events.arrays import Events
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.events.views import Window
from evdeblur.data.formats.arrays import from_arrays
from evdeblur.data.sampling.inputs import polarity_sum

WHOLE = Window(0, 0, 9, 13)


def random_events(seed, start=0, length=1000, count=400):
    rng = np.random.default_rng(seed)
    t = start + np.sort(np.append(rng.integers(length, size=count - 2), [0, length]))
    return Events.of(
        t, rng.integers(13, size=count), rng.integers(9, size=count), rng.integers(2, size=count)
    )


def slow_grid(events, start, end, encoding, rectify=None):
    """Each cell takes the product of three tent functions."""
    grid = np.zeros((encoding.part.intervals, encoding.part.bins, 9, 13))
    for t, x, y, p in zip(*(getattr(events, f).tolist() for f in "txyp"), strict=True):
        place = (t - start) * encoding.part.intervals / (end - start)
        interval = min(int(place), encoding.part.intervals - 1)
        u, v = (x, y) if rectify is None else rectify[y, x]
        centres = (place - interval) * (encoding.part.bins - 1), v, u
        tents = [
            (1 - abs(np.arange(n) - c)).clip(0)
            for n, c in zip(grid.shape[1:], centres, strict=True)
        ]
        grid[interval] += p * np.einsum("a,b,c->abc", *tents)
    return grid.reshape(-1, 9, 13)


@pytest.mark.parametrize("start", [0, 1_615_007_563_376_030_000])
@pytest.mark.parametrize(("intervals", "bins"), [(1, 16), (6, 6), (3, 1), (1, 2)])
def test_grid_against_tent_functions(start, intervals, bins):
    events, encoding = random_events(bins, start), Encoding(intervals=intervals, bins=bins)
    grid = voxelise(events, start, start + 1000, WHOLE, encoding)
    np.testing.assert_allclose(grid, slow_grid(events, start, start + 1000, encoding), atol=1e-5)
    assert grid.sum() == pytest.approx(events.p.sum(), abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_rectified_grids_and_crops(seed):
    rng, events, encoding = np.random.default_rng(seed), random_events(seed), Encoding(bins=4)
    rectify = (np.dstack(np.indices((9, 13))[::-1]) + rng.normal(0, 2, (9, 13, 2))).astype("f4")
    expected = slow_grid(events, 0, 1000, encoding, rectify)
    top, left = rng.integers(4, size=2)
    window = Window(top, left, 5, 7)
    crop = np.s_[:, top : top + 5, left : left + 7]
    np.testing.assert_allclose(
        voxelise(events, 0, 1000, window, encoding, rectify), expected[crop], atol=1e-4
    )
    u, v = rectify[events.y, events.x].T
    moved = Events.of(events.t, u, v, events.p)
    np.testing.assert_allclose(voxelise(moved, 0, 1000, WHOLE, encoding), expected, atol=1e-4)
    plain = voxelise(events, 0, 1000, WHOLE, encoding)
    assert (voxelise(events, 0, 1000, window, encoding) == plain[crop]).all()


def test_the_grid_spans_the_exposure_and_not_the_events():
    event = Events.of([1_615_007_563.425], [2], [1], [0])
    grid = voxelise(event, 1_615_007_563.4, 1_615_007_563.5, WHOLE, Encoding(bins=5))
    assert grid[:, 1, 2] == pytest.approx([0, -1, 0, 0, 0], abs=1e-4)


@pytest.mark.parametrize("kind", ["none", "max", "standard"])
def test_normalising(kind):
    encoding = Encoding(normalize=kind)
    assert not encoding.finish(voxelise(Events.join([]), 0, 1, WHOLE, encoding)).any()
    raw = voxelise(random_events(0), 0, 1000, WHOLE, encoding)
    grid = encoding.finish(raw)
    measured = {
        "none": abs(grid - raw).max() + 1,
        "max": abs(grid).max(),
        "standard": grid[raw != 0].std(),
    }
    assert measured[kind] == pytest.approx(1)


@pytest.mark.parametrize("scale", [0.5, 1, 3])
def test_a_homography_keeps_the_brightness_change_per_pixel(scale):
    """Every pixel of the sensor's right half fires once, whatever the sensor's size."""
    rows, columns = (a.ravel() for a in np.indices((int(24 * scale), int(32 * scale))))
    fired = columns >= 16 * scale
    events = (np.full(fired.sum(), 5), columns[fired], rows[fired], np.ones(fired.sum()))
    shift = (1 / scale - 1) / 2
    matrix = np.array([[1 / scale, 0, shift], [0, 1 / scale, shift], [0, 0, 1]])
    recording = replace(
        from_arrays([np.zeros((24, 32), "u1")], events, [(0, 10)]), homography=matrix
    )
    change = polarity_sum(recording, 0)[3:-3]
    np.testing.assert_allclose(change[:, 18:-3], 1, atol=0.02)
    np.testing.assert_allclose(change[:, :14], 0, atol=0.02)
    np.testing.assert_allclose(change[:, 15] + change[:, 16], 1, atol=0.05)
