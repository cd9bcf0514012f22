"""Conventions that only a recording's values show: white level, pixel numbering, time steps."""

import math
from dataclasses import replace
from itertools import chain

from tqdm import tqdm

from ..corrections import applied_to, correct, uncorrected
from ..errors import UserError
from ..events.pixels import settle_pixels
from ..events.stores import BlockEvents
from ..io.lazy import Lazy
from ..io.white import White
from ..recording import Recording, pace_of, period_of

STEPS = 3  # the fewest different times that an exposure's events must be able to have
FLOAT_STEPS = 16  # ... if it is their type that limits them, which saving again can mend


def with_white(recording: Recording, given: float | None) -> Recording:
    """Frames and truth share one level if they are of one type."""
    groups = [recording.frames]
    if (sharp := recording.sharp) is not None:
        groups.append(Lazy(lambda truths: truths[recording.sharp_count // 2], sharp))
    shared = len({group[0].dtype for group in groups}) == 1
    whites = []
    for parts, level in [(groups, given)] if shared else [(groups[:1], given), (groups[1:], None)]:
        images = tqdm(
            chain(*parts), "Finding the white level", sum(map(len, parts)), delay=2, leave=False
        )
        whites.append(White.of(images, recording.name, level))
    white, notes = whites[0], recording.notes
    if not white.is_usual and given is None:
        notes = (
            *notes,
            f"White is taken as {white.level:g} in its {white.dtype} frames; --white sets it.",
        )
    provenance = recording.provenance | ({} if white.is_usual else {"white": white.level})
    return replace(
        recording, white=white, sharp_white=whites[-1], notes=notes, provenance=provenance
    )


def with_pixels(recording: Recording) -> Recording:
    """Drop a few strays, and notice coordinates that count from 1."""
    raw, applied = uncorrected(recording), applied_to(recording)
    fix = applied.calibration
    if not isinstance(raw.events, BlockEvents) or raw.rectify is not None:
        return recording
    if "homography" in applied.given and raw.sensor is None:  # then the sensor's size is unknown
        return recording
    mended, strays = settle_pixels(raw.events, raw.sensor or raw.size)
    if mended is None or (mended.first and "homography" in applied.given):
        return recording
    notes = [
        *[f"{strays:,} stray event(s) outside the sensor were dropped."] * bool(strays),
        *["The events' coordinates count from 1."] * mended.first,
        *[f"The events' coordinates are pixels x {mended.scale}."] * (mended.scale > 1),
    ]
    raw = replace(raw, events=mended, notes=(*raw.notes, *notes))
    return correct(
        raw, fix.but(first_pixel=mended.first or fix.first_pixel), applied.given, applied.file
    )


def refuse_coarse_times(recording: Recording) -> None:
    store = uncorrected(recording).events
    if not isinstance(store, BlockEvents) or store.count < 100 or not period_of(recording):
        return
    first, last = store.span() or (0, 0)
    pace, tick = pace_of(recording), store.tick if last > first else math.inf
    paces = (recording.exposures[-1][1] - recording.exposures[0][0]) / pace + 1
    for step, needed in ((store.coarsest, FLOAT_STEPS), (tick, STEPS)):
        # The second test holds in any unit, so a clock in another unit is not taken for a coarse
        # one.
        if step * needed > pace and last - first < 4 * step * needed * paces:
            raise UserError(
                f"{store.source}: the events' times are too coarse: they go in steps of {step:g}, "
                f"but an exposure lasts about {pace:g}. They were rounded when they were saved, as "
                "float32 does to large times. Save them again as float64 or as integers."
            )
