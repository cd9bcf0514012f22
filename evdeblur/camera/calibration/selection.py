"""A recording is corrected only where two witnesses agree: the fit, and the critic.

A candidate is the recording under some calibration.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evdeblur.camera.adapted import adaptation_of, with_adaptation
from evdeblur.data.corrections import applied_to, correct
from evdeblur.data.recording import Recording, nominal_exposure_of

from .adaptation import adapted
from .fitting import FitMeter, is_clearly_better, unexplained
from .gains import GOOD, GainEstimator
from .proposals import far_times, optical_proposals, other_readouts, proposals
from .search import FITS, SURE, BestFit, Search

SLIGHT = 0.12  # of an exposure: a delay that the fit may not show clearly


def choose(
    given: Recording,
    candidates: Sequence[Recording],
    fit: FitMeter,
    gains: GainEstimator,
    least: float = FITS,
) -> Recording:
    """The fit says which corrections are credible, and the critic chooses among those.

    The candidates come in order from the plainest to the freest. An agreement under `least` may
    have come by chance.
    """
    best = given
    for candidate in candidates:
        if gains.gain(candidate) <= 0:
            continue
        improves = gains.prefers(candidate, best)
        if not improves and best is not given:
            # Once a recording is corrected anyway, even a tiny delay is worth taking with it.
            improves = _is_a_better_clock(best, candidate, fit, gains)
        if not improves or not _earns_its_optics(best, candidate, fit, gains):
            continue
        if is_slightly_delayed(given, candidate):
            is_credible = _is_a_better_clock(given, candidate, fit, gains)
        else:
            is_credible = _is_a_clear_correction(given, candidate, fit, gains, least)
        if is_credible:
            best = candidate
    return best


def _is_a_better_clock(
    other: Recording, candidate: Recording, fit: FitMeter, gains: GainEstimator
) -> bool:
    """A slight delay need only fit better. The larger it is, the more the critic must prefer it."""
    if not is_slightly_delayed(other, candidate):
        return False
    lead = gains.gain(candidate) - gains.gain(other)
    if lead <= _delay(other, candidate) / SLIGHT * gains.margin:
        return False
    return fit.agreement(candidate) > fit.agreement(other)


def _is_a_clear_correction(
    given: Recording, candidate: Recording, fit: FitMeter, gains: GainEstimator, least: float
) -> bool:
    """Any other change must fit clearly better. The better, the less the critic must prefer it."""
    before = fit.agreement(given)
    after = fit.agreement(candidate)
    if after < least or not is_clearly_better(after, before):
        return False
    if before >= FITS and _may_show_another_moment(given, candidate):
        return False
    lead = gains.gain(candidate) - gains.gain(given)
    return lead > unexplained(after) / unexplained(before) * gains.margin


def _may_show_another_moment(given: Recording, candidate: Recording) -> bool:
    """A lone frame also fits the events of another moment, once they are shifted by the motion
    between the two. If the motion is steadier then, they even fit it better than its own."""
    if len(given) > 1 or _clock_change(given, candidate) < SLIGHT:
        return False
    now = applied_to(given).calibration
    new = applied_to(candidate).calibration
    return new.homography != now.homography


def _earns_its_optics(
    other: Recording, candidate: Recording, fit: FitMeter, gains: GainEstimator
) -> bool:
    """A lens or a readout must not come or go on the strength of a clock or a view."""
    if _optics(candidate) == _optics(other):
        return True
    adds = _optics(candidate) - _optics(other)
    if adds and gains.gain(candidate) <= gains.gain(other) + gains.margin:
        return False
    return fit.agreement(candidate) > fit.agreement(other)


def is_slightly_delayed(given: Recording, candidate: Recording) -> bool:
    """Whether that is all that tells the two apart. A readout is a delay for each row."""
    now = applied_to(given).calibration
    new = applied_to(candidate).calibration
    undelayed = new.but(time_offset=now.time_offset, readout=now.readout)
    return undelayed == now and _delay(given, candidate) < SLIGHT


def _delay(given: Recording, candidate: Recording) -> float:
    """Between their first exposures, in exposures: the root mean square over the rows."""
    now = applied_to(given).calibration
    new = applied_to(candidate).calibration
    spread = (new.readout - now.readout) / now.time_scale / math.sqrt(12)
    return math.hypot(_clock_change(given, candidate), spread / nominal_exposure_of(given))


def _clock_change(given: Recording, candidate: Recording) -> float:
    """Between the middles of their first exposures, in exposures."""
    change = (sum(candidate.exposures[0]) - sum(given.exposures[0])) / 2
    return abs(change) / nominal_exposure_of(given)


def _optics(candidate: Recording) -> set[str]:
    fix = applied_to(candidate).calibration
    return {key for key in ("readout", "distortion") if getattr(fix, key)}


@dataclass(frozen=True)
class Selection:
    recording: Recording  # under the chosen calibration, event weight and flicker
    agreement: float  # of the best fit, from 0 to 1
    clocks_meet: bool


def select(
    given: Recording,
    search: Search,
    gains: GainEstimator,
    keep: Collection[str] = (),
    known: Sequence[Recording] = (),
) -> Selection:
    """Search for candidates, and choose one.

    Args:
        keep: The keys that must stay as they are given.
        known: Candidates that have served before.
    """
    # A stretch has few frames, and a recording has many stretches, so chance fits are likelier.
    least = FITS if search.first is None else SURE
    stated = given.has_exposure_lengths
    found = search.run(near=stated and gains.gain(given) >= GOOD)
    if not stated:
        given = _changed(given, {"exposure": search.period / 2}, keep)
    candidates = _candidates(given, given, search, found, keep)
    same_kind = [candidate for candidate in candidates if candidate.stereo == given.stereo]
    freest = same_kind[-1] if same_kind else given
    if not stated:  # then only the fit can tell their length
        given = _changed(given, {"exposure": applied_to(freest).calibration.exposure}, keep)
    flipped = {"flip_polarity": not applied_to(given).calibration.flip_polarity}
    candidates = [*known, _changed(given, flipped, keep), *candidates]

    # The critic cannot tell candidates apart while flicker or too many events spoil them all.
    fit = FitMeter(gains.read, gains.indices, search.sensor, gains.stereo or given.stereo)
    adaptation = adaptation_of(adapted(freest, fit, gains))
    given = with_adaptation(given, adaptation)
    candidates = [with_adaptation(candidate, adaptation) for candidate in candidates]
    best = choose(given, candidates, fit, gains, least)
    agreement = found.agreement if found else 0

    if gains.gain(best) < GOOD and len(given) > 1:
        # Where little moves, or the exposures are far too long, the search can miss the times.
        # Among so many tries the critic likes some by chance, so the fit must then be sure, and
        # it needs two frames for that.
        far = max((_changed(best, keys, keep) for keys in far_times(best)), key=gains.gain)
        if gains.gain(far) > gains.gain(best) + gains.margin:
            timed = correct(search.recording, applied_to(far).calibration)
            search = replace(search, recording=timed)
            closer = search.run(near=True)
            candidates = [*_candidates(given, far, search, closer, keep), far]
            best = choose(best, candidates, fit, gains, SURE)
            agreement = max(agreement, closer.agreement if closer else 0)
    if "readout" in _optics(best) - _optics(given):
        best = _with_best_readout(given, best, fit, gains)
    if agreement < FITS:
        agreement = max(agreement, fit.agreement(best))
    return Selection(adapted(best, fit, gains), agreement, clocks_meet=found is not None)


def _with_best_readout(
    given: Recording, found: Recording, fit: FitMeter, gains: GainEstimator
) -> Recording:
    """Step by step, for as long as the critic prefers a readout that is credible too."""
    while True:
        other = max((_changed(found, keys, ()) for keys in other_readouts(found)), key=gains.gain)
        if not gains.prefers(other, found) or choose(given, [other], fit, gains) is given:
            return found
        found = other


def _candidates(
    given: Recording, base: Recording, search: Search, found: BestFit | None, keep: Collection[str]
) -> list[Recording]:
    """`base` under each proposal. One with a slight delay is first tried on the given clock."""
    if found is None:
        return []
    given_clock = {"time_offset": applied_to(given).calibration.time_offset}
    candidates = []
    proposed = list(proposals(search, found))
    if search.first is None:  # a stretch has the lens and the shutter of the whole
        proposed += optical_proposals(search, found, keep)
    for keys in proposed:
        candidate = _changed(base, keys, keep)
        if _clock_change(given, candidate) < SLIGHT:
            candidates.append(_changed(candidate, given_clock, keep))
        candidates.append(candidate)
    return sorted(candidates, key=_freedom)


def _freedom(candidate: Recording) -> tuple[bool, int]:
    """The more of a view's entries are fractions, the freer it is. A readout and a lens count as
    one each. A stereo pair is freest."""
    view = np.eye(3) if candidate.homography is None else candidate.homography
    return candidate.stereo, int(np.count_nonzero(view - view.round())) + len(_optics(candidate))


def _changed(base: Recording, keys: dict[str, Any], keep: Collection[str]) -> Recording:
    free = {key: value for key, value in keys.items() if key not in keep}
    return correct(base, applied_to(base).calibration.but(**free))
