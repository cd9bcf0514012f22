"""Telling events that were lost, as when a camera's buffer overflows, from a scene at rest."""

import cv2
import numpy as np

from evdeblur.camera.guard import Deblurred
from evdeblur.data.io.images import Array, to_grey
from evdeblur.data.recording import Recording

SURELY = 50  # events that a silence must lack before it counts as a loss
SHORTEST = 0.05  # of an exposure; a shorter loss does no harm


def lacks_events_inside(recording: Recording, index: int) -> bool:
    """Whether a busy sensor falls silent all at once during this exposure.

    Motion that turns round fades out and in again, and so does not count.
    """
    start, end = recording.exposures[index]
    length = end - start
    events = recording.raw_events().between(start - 2 * length, end + 2 * length)
    times = (events.t - start) / length
    edges = np.concatenate([[-2], times, [3]])
    inside = np.diff(edges.clip(0, 1))
    for k in np.flatnonzero(inside > SHORTEST):
        opens, closes = edges[k], edges[k + 1]
        reach = inside[k] / 3
        stops = _is_busy(times, opens - reach, opens)
        resumes = _is_busy(times, closes, closes + reach)
        # Outside the exposure one edge alone says nothing, since many files hold no events there.
        if (stops and resumes) or (stops and opens > 0) or (resumes and closes < 1):
            return True
    return False


def _is_busy(times: Array, start: float, end: float) -> bool:
    """Throughout, unlike a camera that fires or stamps its events in bursts.

    Only the middle half of the events counts, since a burst has stragglers and noise around it.
    """
    within = times[(times >= start) & (times <= end)]
    if len(within) < SURELY:
        return False
    early, late = np.quantile(within, [0.25, 0.75])
    return bool(late - early > (end - start) / 10)


def lacks_events_between(first: Deblurred, second: Deblurred) -> bool:
    """Whether the picture changes while the sensor falls silent between two exposures."""
    earlier = first.recording.exposures[first.index]
    later = first.recording.exposures[second.index]
    gap = later[0] - earlier[1]
    if gap <= 0:
        return False
    source = first.recording.raw_events()

    def rate(start: float, end: float) -> float:
        return len(source.between(start, end)) / (end - start)

    def longest_silence(start: float, end: float) -> float:
        times = source.between(start, end).t - start
        return float(np.diff(times, prepend=0, append=end - start).max())

    silence = longest_silence(earlier[1], later[0])
    slower = min(rate(*earlier), rate(*later))
    if slower:
        usual = min(longest_silence(*earlier), longest_silence(*later))  # as between bursts
        return silence > max(gap / 5, 3 * usual, SURELY / slower)
    change = cv2.blur(to_grey(first.blurry) - to_grey(second.blurry), (5, 5))
    return bool(silence > 0.9 * gap and (abs(change) > 0.05).mean() > 0.002)
