"""Following a calibration along a recording: a stretch that does badly is calibrated anew."""

from dataclasses import asdict, dataclass
from typing import Any

from evdeblur.camera.adapted import adapt, adaptation_of
from evdeblur.camera.critic.expectation import Critic, Expectation
from evdeblur.data.calibration import Calibration
from evdeblur.data.corrections import applied_to, correct, onwards
from evdeblur.data.recording import Recording

from .adaptation import adapted_like
from .fitting import FitMeter
from .gains import GOOD, USEFUL, GainEstimator
from .proposals import can_improve
from .search import Search
from .selection import choose, is_slightly_delayed, select

BLURRED = 10**-3.8  # the squared error of a frame at 38 dB; a sharper one is not worth a search
DROP = 4.0  # dB below the recent gains, at which a frame does badly
LONGEST_WAIT = 32  # frames
STRETCH = 3  # frames on which a new calibration is judged
LASTING = 6  # frames on which a slight delay is


@dataclass
class Schedule:
    """Each time that a look finds nothing, the next comes half as late again."""

    due: int = 0
    wait: int = 1

    def looked(self, index: int, found: bool) -> None:
        self.wait = 1 if found else min((3 * self.wait + 1) // 2, LONGEST_WAIT)
        self.due = index + self.wait


class Tracker:
    def __init__(self, given: Recording, first: Recording, critic: Critic, stereo: bool) -> None:
        """`first` is `given` under the calibration that suits most of it."""
        self.current = first
        self.critic = critic
        self.stereo = stereo
        self.known = [first]
        if given.has_exposure_lengths and given.stereo == first.stereo:
            self.known.append(adapted_like(first, given))
        self.keep = applied_to(given).given | {"stereo", "flip_polarity"}  # no rig changes these
        self.searches = Schedule()  # where frames do badly
        self.probes = Schedule()  # where they do well, but might do better
        self.usual = 0.0  # the recent gain

    def review(self, index: int, expected: Expectation) -> bool:
        """Whether `current` has changed, so that this frame should be deblurred again."""
        if expected.blur < BLURRED and self.usual < GOOD:  # without events, blur is hard to see
            return False
        bad = expected.gain < max(USEFUL, self.usual - DROP)
        sudden = expected.gain < 0 and self.usual >= GOOD  # that does not wait for its turn
        self.usual += (expected.gain - self.usual) / 4
        urgent = sudden or (bad and index >= self.searches.due)
        if not urgent and index < self.probes.due:
            return False

        now = self.current
        search = Search(onwards(now, min(index, len(now) - 2)), STRETCH)
        if urgent or can_improve(search):
            stretch = range(index, min(index + STRETCH, len(now)))
            gains = GainEstimator(now, self.critic, self.stereo, stretch)
            moves = gains.moves
            if index == len(now) - 1:  # no frame follows it, so only its blur shows its motion
                moves = moves and expected.blur >= BLURRED
            # Still frames cannot show the clock, yet they fit the events of the motion before them.
            keep = self.keep if moves else self.keep | {"time_offset"}
            best = select(now, search, gains, keep, self.known).recording
            if is_slightly_delayed(now, best):
                best = self._if_lasting(best, index, search.sensor)
            self.current = best
        changed = _rig(self.current) != _rig(now)
        if changed or urgent:
            self.searches.looked(index, changed)
        if changed or not urgent:
            self.probes.looked(index, changed)
        return changed

    def _if_lasting(self, delayed: Recording, index: int, sensor: tuple[int, int]) -> Recording:
        """A few frames can favour a slight delay by their motion alone. A drift shows in more."""
        now = adapted_like(delayed, self.current)
        if applied_to(now).calibration == applied_to(delayed).calibration:
            return now
        stretch = range(len(now))[min(index, max(len(now) - LASTING, 0)) :][:LASTING]
        gains = GainEstimator(now, self.critic, self.stereo, stretch)
        fit = FitMeter(gains.read, gains.indices, sensor, self.stereo or now.stereo)
        return choose(now, [delayed], fit, gains)

    def state(self) -> dict[str, Any]:
        """As JSON, so that an interrupted run goes on exactly as an unbroken one would."""
        return {
            **_rig(self.current),
            "schedules": [asdict(self.searches), asdict(self.probes)],
            "usual": self.usual,
        }

    def restore(self, state: dict[str, Any]) -> None:
        cameras = applied_to(self.current).calibration.cameras  # a state has only their checksum
        corrected = correct(
            self.current, Calibration(**state["calibration"] | {"cameras": cameras})
        )
        self.current = adapt(corrected, **state["sensor"])
        self.usual = state["usual"]
        self.searches, self.probes = (Schedule(**values) for values in state["schedules"])


def _rig(recording: Recording) -> dict[str, Any]:
    return {
        "calibration": applied_to(recording).calibration.changes(),
        "sensor": asdict(adaptation_of(recording)),
    }
