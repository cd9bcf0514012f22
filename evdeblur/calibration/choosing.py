"""The search proposes, and the critic decides. What was given wins unless it is clearly beaten."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evdeblur.data.corrections import applied_to, correct
from evdeblur.data.recording import Recording, pace_of, period_of

from .estimator import Found, Search, clock_of
from .jury import Jury
from .proposals import lengthened, proposals

USEFUL = 0.5  # dB; no calibration is changed for a result that gains less
GOOD = 3.0  # from which one is only improved upon, and no quite different one is looked for
FAR = 0.3  # of an exposure; deblurring gains nothing if the events are further off
WEIGHTS = (1, 0.6, 0.4, 0.27, 0.18)
CLOCK = ("time_scale", "time_offset")


@dataclass(frozen=True)
class Chooser:
    jury: Jury
    given: Recording
    keep: Collection[str] = ()  # keys that stay as they are given
    doubt: float = 1  # multiplies the lead that a change needs

    def but(self, base: Recording, **keys: Any) -> Recording:
        keys = {key: value for key, value in keys.items() if key not in self.keep}
        return correct(base, applied_to(base).calibration.but(**keys))

    def best(
        self, search: Search, known: Sequence[Recording] = ()
    ) -> tuple[Recording, Found | None]:
        """With the fit that it came from. `known` holds candidates that have served before."""
        jury, given, stated = self.jury, self.given, self.given.has_exposure_lengths
        start = self.adapted(given if stated else self.but(given, exposure=search.period / 2))
        found = search.run(near=stated and jury.gain(start) >= GOOD)
        best = self._among(start, list(proposals(search, found)) if found else [], known)
        if jury.gain(best) < GOOD and (scanned := self._scanned(best)) is not best:
            search = replace(
                search, recording=correct(search.recording, applied_to(scanned).calibration)
            )
            found = search.run(near=True)
            best = self._among(scanned, list(proposals(search, found)) if found else [])
        if not stated:
            return best, found
        for keys in (["homography"], ["exposure", "exposure_scale"], CLOCK):
            plainer = self.but(best, **applied_to(given).calibration.model_dump(include=set(keys)))
            best = jury.simplest([plainer, best], self.doubt * (0.6 if keys is CLOCK else 1))
        # Much the same motion at another time can look as good, though the picture then lies wrong.
        late = (sum(best.exposures[0]) - sum(given.exposures[0])) / 2 / pace_of(given)
        if jury.gain(start) >= USEFUL and abs(late) > FAR:
            best = jury.simplest([start, best], 4)
        return best if jury.gain(best) >= USEFUL else given, found

    def _among(
        self, start: Recording, proposed: list[dict[str, Any]], known: Sequence[Recording] = ()
    ) -> Recording:
        """The polarity and the sensor are settled on the freest proposals, and then the rest."""
        jury, leaders = self.jury, [start]
        if jury.gain(start) < GOOD:
            flipped = not applied_to(start).calibration.flip_polarity
            for keys in proposed[-3:] or [{}]:
                both = self.but(start, **keys), self.but(start, **keys, flip_polarity=flipped)
                leaders.append(max(both, key=jury.gain))
        lead = self.adapted(max(leaders, key=jury.gain))
        base = replace(start, event_weight=lead.event_weight, flicker=lead.flicker)
        base = self.but(base, flip_polarity=applied_to(lead).calibration.flip_polarity)
        candidates = [*known, *(self.but(base, **keys) for keys in proposed)]
        ordered = [base, *candidates] if self.given.has_exposure_lengths else [*candidates, base]
        return self.adapted(jury.simplest([start, jury.simplest(ordered, 0.5)], 0))

    def adapted(self, base: Recording) -> Recording:
        """With events as the bundled weights want them: without flicker, and not too many."""
        jury = self.jury
        base = jury.simplest([replace(base, flicker=on) for on in (False, True)], 2)
        tried = [replace(base, event_weight=WEIGHTS[0])]
        for weight in WEIGHTS[1:]:
            if jury.gain(lighter := replace(base, event_weight=weight)) <= jury.gain(tried[-1]):
                break
            tried.append(lighter)
        best = next(c for c in tried if jury.gain(c) > jury.gain(tried[-1]) - 0.3)
        return best if jury.gain(best) > jury.gain(tried[0]) + max(jury.margin, 1.2) else tried[0]

    def _scanned(self, best: Recording) -> Recording:
        """Where little moves, or the exposures are quite wrong, the search can miss the times."""
        far = [self.but(best, time_offset=clock_of(best, k * 0.1).offset) for k in range(-7, 8)]
        start, end = best.exposures[0]
        for share in (0.02, 0.15, 0.3, 0.55, 0.9) if end > start else ():
            far.append(self.but(best, **lengthened(best, share * period_of(best) / (end - start))))
        return self.jury.simplest([best, max(far, key=self.jury.gain)], 2 * self.doubt)
