"""Guesses at how the events' clock relates to the frames'. Each is then tested on the pictures."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evdeblur.data.corrections import applied_to, uncorrected
from evdeblur.data.events.arrays import EventSource, Time
from evdeblur.data.io.images import Array
from evdeblur.data.recording import Recording, pace_of, period_of

from .evidence import after
from .frames import Frames

UNITS = (1, 1e3, 1e-3, 1e6, 1e-6, 1e9, 1e-9)
REACH = 1.5  # frame periods to either side of a guess that are searched
PROBES = 300  # places at which the events' rate is read


class Clock(NamedTuple):
    scale: float
    offset: Time
    guess: str  # in words


def overlap(a: tuple[float, float], b: tuple[float, float]) -> float:
    """Intersection over union of two spans; negative if they do not meet."""
    return (min(a[1], b[1]) - max(a[0], b[0])) / max(max(a[1], b[1]) - min(a[0], b[0]), 1e-300)


def clocks(recording: Recording, frames: Frames) -> Iterator[Clock]:
    """The likeliest first."""
    now, raw = applied_to(recording).calibration, uncorrected(recording)
    assert raw.events is not None
    events, period = raw.events.span() or (0, 0), period_of(raw)
    shown = raw.exposures[0][0], raw.exposures[-1][1]

    def meets(clock: Clock) -> float:
        start, end = (_scaled(time, clock.scale) + clock.offset for time in events)
        return overlap((start, end), (shown[0] - period / 2, shown[1] + period / 2))

    given = Clock(now.time_scale, now.time_offset, "the clock as given")
    rescaled = [
        Clock(unit, given.offset, f"times x {unit:g}") for unit in UNITS if unit != given.scale
    ]
    ratio = (shown[1] - shown[0] + period) / max(events[1] - events[0], 1e-300)
    yield from [given] * (meets(given) > 0.01)
    yield from (
        c for c in rescaled if meets(c) > 0.01 or (meets(c) > 0 and ratio < c.scale < 1e4 * ratio)
    )
    yield from [given] * (0 <= meets(given) <= 0.01)
    for periods in (-2 * REACH, 2 * REACH) if meets(given) > 0.01 else ():
        yield Clock(
            given.scale, after(given.offset, periods * period), "a few frames to either side"
        )

    # Events may run on far longer than the frames, but seldom far shorter.
    scale = min(UNITS, key=lambda unit: abs(np.log10(unit / ratio) - 0.8))
    first, last = (_scaled(time, scale) for time in events)
    together, slack = shown[0] - first, (last - first) - (shown[1] - shown[0])
    yield Clock(scale, together, "both clocks starting together")
    stride = 2 * REACH * period * np.sign(slack)
    steps = int(slack / stride + 0.5) if stride else 0
    if steps > 6:
        yield from (
            Clock(scale, offset, "the offsets at which events and frames are busy together")
            for offset in _busy_together(raw, frames, scale, together, slack)
        )
        yield Clock(scale, after(together, -slack), "both clocks ending together")
    guess = "the offsets just after those" if steps > 6 else "every offset at which the two overlap"
    yield from (
        Clock(scale, after(together, -k * stride), guess) for k in range(1, min(steps, 6) + 1)
    )


def _scaled(time: Time, scale: float) -> Time:
    return time if scale == 1 else time * scale


def _busy_together(
    raw: Recording, frames: Frames, scale: float, together: Time, slack: float
) -> list[Time]:
    """Events come fastest when frames change most. That places the frames roughly, then finely."""
    assert raw.events is not None
    if len(raw) < 6 or slack < 0:
        return []
    source, period = raw.events, period_of(raw)
    first = (source.span() or (0, 0))[0]

    def best(
        indices: Sequence[int], low: float, high: float, count: int
    ) -> tuple[list[float], float]:
        """Leads of the events between `low` and `high`, and how finely they are known."""
        times = np.array([raw.exposures[k][1] - raw.exposures[0][0] for k in indices]) + period / 4
        probes = np.linspace(max(low + times[0], 0), high + times[-1], PROBES)
        rates = _rates(source, [after(first, t / scale) for t in probes], period / scale / 8)
        leads, step = np.linspace(low, high, 4 * PROBES), probes[1] - probes[0]
        seen = np.interp(leads[:, None] + times, probes, rates)
        change = np.array([frames.motion(k) for k in indices])
        seen -= seen.mean(1, keepdims=True)
        scores = seen @ (change - change.mean()) / (np.linalg.norm(seen, axis=1) + 1e-9)
        found = []
        for _ in range(count):
            found.append(float(leads[scores.argmax()]))
            scores[abs(leads - found[-1]) < max(2 * step, REACH * period)] = -np.inf
        return found, step

    spread = np.unique(np.linspace(0, len(raw) - 2, 32).astype(int)).tolist()
    leads, step = best(spread, -period, slack + period, 3)
    if step > period:
        start = min(max(spread, key=frames.motion), max(len(raw) - 25, 0))
        run = range(start, min(start + 24, len(raw) - 1))
        leads = [best(run, lead - 3 * step, lead + 3 * step, 1)[0][0] for lead in leads]
    return [after(together, -lead) for lead in leads]


def _rates(source: EventSource, times: Sequence[Time], length: float) -> Array:
    return np.sqrt([len(source.between(time, after(time, length))) for time in times])


class Bursts(NamedTuple):
    """In paces."""

    delay: float
    length: float


def bursts(recording: Recording, indices: Sequence[int]) -> Bursts | None:
    """Where the events between exposures were left out, those that remain give the clock away."""
    assert recording.events is not None
    pace, period, known = pace_of(recording), period_of(recording), recording.has_exposure_lengths
    found = []
    for index in indices:
        start, end = recording.exposures[index]
        middle, reach = (end - start) / 2, period + (end - start) / 2
        times = recording.events.between(
            after(start, middle - reach), after(start, middle + reach)
        ).t
        if len(times) < 100:
            continue
        edges = np.concatenate([[-reach], times - start - middle, [reach]])
        steps = np.diff(edges)
        busy = np.percentile(steps[steps > 0], 99)  # a coarse clock makes steps of its own
        pauses = np.flatnonzero(steps > max(0.03 * period, 8 * busy))
        opens, closes = edges[pauses[:-1] + 1], edges[pauses[1:]]
        if known:
            whole = abs(closes - opens - (end - start)) < 0.03 * (end - start)
            opens, closes = opens[whole], closes[whole]
        if not len(opens):
            return None
        k = abs(opens + closes).argmin()
        inside = known and max(-opens[k], closes[k]) <= middle * 1.002
        found.append(
            (0 if inside else (opens[k] + closes[k]) / 2 / pace, (closes[k] - opens[k]) / pace)
        )
    if not found or np.ptp(np.array(found)[:, 1]) > 0.03 or not (known or len(found) > 1):
        return None
    return Bursts(*min(found, key=lambda burst: abs(burst[0] - found[0][0]) - burst[1]))
