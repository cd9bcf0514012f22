"""`train.py --rehearse`: every stage of a run and of its test, briefly, in a scratch folder."""

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from tqdm import tqdm

from evdeblur.config import Config
from evdeblur.data.errors import UserError
from evdeblur.data.recording import Recording
from evdeblur.data.sampling.clips import Augmentation, ClipKey, Clips
from evdeblur.evaluation.evaluator import frames_to_score
from evdeblur.evaluation.scorer import Scorer
from evdeblur.evaluation.testing import method_for, recordings_to_test, saves_frames
from evdeblur.inference.method import Method
from evdeblur.models.checkpoints import read_checkpoint
from evdeblur.runtime.devices import choose_dtype, cpu_count, peak_memory, ranks_here, synchronise
from evdeblur.runtime.ranks import World

from .forecast import Forecast
from .loader import StopRequest, load_batches
from .trainer import Trainer, training_world


def rehearse(config: Config, seconds: float) -> Forecast:
    """Steps are timed for `seconds`. Whatever would fail in the run or its test raises here."""
    with training_world(config) as world, _scratch(Path(config.output), world) as folder:
        config = config.model_copy(update={"output": str(folder)})
        timed = _Timed(config, world, seconds)
        timed.run()
        forecast = timed.forecast
        del timed
        gc.collect()  # the second model needs the first one's memory

        resumed = _Resumed(config, world, StopRequest())
        resumed.run()
        del resumed.learner
        gc.collect()

        test, missing = _try_the_test(resumed)
        forecast = replace(forecast, test=test)
        world.say(forecast.report())
        if missing:
            raise UserError(f"Training can start, but the test would lack a metric. {missing}")
        return forecast


@contextmanager
def _scratch(output: Path, world: World) -> Iterator[Path]:
    """On the output's own file system, whose locks, speed and sharing are part of the trial."""
    output = output.expanduser().absolute()
    home = next(folder for folder in (output, *output.parents) if folder.exists())
    with ExitStack() as stack:

        def make() -> str:
            return stack.enter_context(TemporaryDirectory(prefix=".rehearsal-", dir=home))

        folder = Path(world.gather(world.together(make if world.is_main else str))[0])
        if not all(world.gather(folder.is_dir())):
            raise UserError(f"Not all ranks see {folder}. They must share the output's folder.")
        yield folder


class _Timed(Trainer):
    """The run's own first steps, against the clock."""

    def __init__(self, config: Config, world: World, seconds: float) -> None:
        self.began, self.seconds = time.perf_counter(), seconds
        super().__init__(config, world, StopRequest())
        self.cycle = len(self.plan.order.clip_lengths)  # steps that differ in cost
        if self.plan.steps <= 2 * self.cycle:
            raise UserError(f"A run of {self.plan.steps} step(s) is too short to rehearse.")

    def _loop(self) -> int:
        world, train, plan = self.world, self.config.train, self.plan
        self.logger.mute()
        world.say(f"Rehearsing in {self.folder.path}, which is then removed.")
        self._pace(0)
        start = time.perf_counter() - self.began
        if self.step + 2 * self.cycle < plan.steps:  # use up the batches that were loaded ahead
            self._pace(self.seconds / 5, (self.step + plan.steps) // 2)
        step, waiting = self._pace(self.seconds)
        peaks = [peak for peak in world.gather(peak_memory(world.device)) if peak is not None]
        save = self._time(self._save) + self._time(self._show_sample)

        on_gpu, here = world.device.type == "cuda", ranks_here()
        narrowest = choose_dtype("auto", world.device)
        self.forecast = Forecast(
            train=train,
            steps=plan.steps,
            start=start,
            step=step,
            waiting=max(world.gather(waiting)),
            save=save,
            validation=self._time_validation(),
            test=0,
            memory=max(peaks, default=None),
            capacity=torch.cuda.mem_get_info(world.device)[1] if on_gpu else None,
            ranks=world.size,
            idle_gpus=torch.cuda.device_count() - here if on_gpu and here == world.size else 0,
            workers=self.workers,
            cores=cpu_count() // here,
            could_be_16_bit=self.learner.dtype.itemsize > narrowest.itemsize,
        )
        return 0

    def _pace(self, seconds: float, last: int | None = None) -> tuple[float, float]:
        """Whole cycles for about `seconds`: the time of a step, and its share of waiting."""
        first, waited, began = self.step, 0.0, time.perf_counter()
        last = last or self.plan.steps - 1  # one step is left for resuming
        while True:
            for _ in range(self.cycle):
                self._step()
                waited += self.waited
                if self.step % self.config.train.log_every == 0:
                    self._flush()
            (enough,) = self.world.largest(time.perf_counter() - began >= seconds)
            if enough or self.step + self.cycle > last:
                break
        self._flush()  # which waits for the GPU
        taken = time.perf_counter() - began
        return taken / (self.step - first), waited / taken

    def _time(self, work: Callable[[], object]) -> float:
        began = time.perf_counter()
        work()
        synchronise(self.world.device)
        return time.perf_counter() - began

    def _time_validation(self) -> float:
        plan, world, scorer = self.plan, self.world, self.validator.scorer
        with self.learner.for_use() as model:
            if plan.validation:
                _read_all(self, plan.validation, "validation")
                return _time_scoring(self.validator.network(model), scorer, plan.validation, world)
            return self._time(lambda: self.validator.score(model, self.step))


class _Resumed(Trainer):
    """One more step from the saved state."""

    def _set_up_cache(self, stack: ExitStack) -> None:
        """One step does not win back the time to fill one."""

    def _loop(self) -> int:
        self.logger.mute()
        if not self.step:
            raise UserError(f"The state that was saved in {self.folder.path} is not there.")
        self._step()
        self._flush()
        return 0


def _try_the_test(run: Trainer) -> tuple[float, str]:
    """The seconds that `test.py` will take, and why it would leave a metric out, if it would."""
    config, world, settings = run.config, run.world, run.config.test
    recordings = recordings_to_test(config, world, run.plan.traits.stereo)
    saves_frames(recordings, config)  # which refuses a split that could not be written or scored
    _read_all(run, recordings, settings.split)

    weights = world.together(lambda: read_checkpoint(run.folder.path / "last.safetensors", config))
    method = world.together(lambda: method_for(config, weights, None, world))
    scorer = Scorer.of(settings, world.device, bool(recordings[0].sharp))
    seconds = _time_scoring(method, scorer, recordings, world)
    if tile := method.options()["tile"]:
        world.say(f"The test will run its frames in overlapping tiles of {tile} px.")
    return seconds, next(filter(None, world.gather(" ".join(scorer.missing.values()))), "")


def _read_all(run: Trainer, recordings: list[Recording], split: str) -> None:
    """Every frame with its events and truth, shared among the ranks and their loader workers."""
    world = run.world
    encoding, outputs = run.plan.clips.encoding, run.plan.traits.output_frames
    clips = Clips(recordings, encoding, (32, 32), Augmentation(), outputs, disparity=True)
    mine = range(len(clips) * world.rank // world.size, len(clips) * (world.rank + 1) // world.size)
    world.say(f"Reading all {len(clips):,} {split} frames.")

    def read() -> None:
        keys = [[ClipKey(0, 0, number, 1)] for number in mine]
        with load_batches(clips, keys, run.workers, world.device) as batches:
            quiet = not world.is_main or None
            for batch in tqdm(batches, total=len(mine), unit="frame", leave=False, disable=quiet):
                if isinstance(batch, str):
                    raise UserError(batch)

    world.together(read)


def _time_scoring(
    method: Method, scorer: Scorer, recordings: list[Recording], world: World
) -> float:
    """The seconds for all frames, from two whole ones of the recording with the largest."""
    largest = max(recordings, key=lambda recording: math.prod(recording.size))
    frames = frames_to_score(recordings, scorer.protocol)
    pixels = sum(math.prod(recordings[which].size) for which, _ in frames)

    def last_frame() -> float:  # the first one warms up
        ends = [time.perf_counter()]
        for prediction in method.predict(largest, range(min(len(largest), 2))):
            count = len(prediction.frames)
            truths = largest.truth(prediction.index, count) if largest.sharp else []
            for result, truth in zip(prediction.frames, truths, strict=False):
                scorer(result.permute(1, 2, 0).numpy(), truth)
            ends.append(time.perf_counter())
        return ends[-1] - ends[-2]

    return world.together(last_frame) * pixels / math.prod(largest.size) / world.size
