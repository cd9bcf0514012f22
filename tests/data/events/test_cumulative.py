import numpy as np
import pytest

from evdeblur.data.events.arrays import Events
from evdeblur.data.events.encodings import Encoding


@pytest.fixture
def events():
    rng = np.random.default_rng(0)
    return Events.of(np.sort(rng.random(200)), *(rng.integers(n, size=200) for n in (5, 4, 2)))


def encoded(events, **options):
    encoding = Encoding(**options)
    return encoding.finish(encoding(events, (4, 5)))


@pytest.mark.parametrize("bins", [2, 5, 16])
def test_each_channel_sums_the_polarities_from_the_middle(events, bins):
    expected = np.zeros((bins, 4, 5))
    for k, instant in enumerate(np.linspace(0, 1, bins)):
        sign = (events.t <= instant).astype(int) - (events.t <= 0.5)
        np.add.at(expected[k], (events.y, events.x), sign * events.p / 4)
    assert encoded(events, name="cumulative", bins=bins) == pytest.approx(expected)


def test_a_threshold_adds_the_double_integrals_factor(events):
    instants = np.linspace(0, 1, 2001)[:, None]
    levels = np.zeros((4, 5, len(instants)))
    steps = ((events.t <= instants).astype(int) - (events.t <= 0.5)) * events.p
    np.add.at(levels, (events.y, events.x), steps.T)
    channel = encoded(events, name="cumulative", bins=32, thresholds=[0.2])[-1]
    assert channel == pytest.approx(-np.log(np.exp(0.2 * levels).mean(2)), abs=0.02)
