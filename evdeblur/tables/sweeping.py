"""`evdeblur sweep`: several methods over a range of one `data.degrade` setting."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evdeblur.config import Config
from evdeblur.data.errors import UserError
from evdeblur.data.io.files import write_whole
from evdeblur.evaluation import testing
from evdeblur.evaluation.camera_tool import CameraTool
from evdeblur.evaluation.drawing import new_figure, save
from evdeblur.evaluation.scores import csv_text
from evdeblur.evaluation.subjects import Subject, on_shared_data
from evdeblur.models.checkpoints import Trust
from evdeblur.runs.outputs import Output

from .labels import heading
from .measured import Measurement, marked
from .seeds import Statistic, average, group_seeds, marks_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AXES = {
    "noise": "Noise events per pixel and exposure",
    "drop": "Share of events lost",
    "hot_pixels": "Hot pixels",
    "delay": "Delay of the events (exposures)",
    "shift": "Shift of the events (pixels)",
    "readout": "Readout of the shutter (exposures)",
    "distortion": "Radial distortion of the events",
}

Curve = dict[float, list[Measurement]]  # the seeds' results at each value
CurveScores = dict[float, dict[str, Statistic]]  # each metric at each value


@dataclass(frozen=True)
class Sweep:
    base: Config  # its data and test settings serve every method
    key: str
    values: Sequence[float]
    folder: Path
    trust: Trust
    camera: CameraTool

    def run(self, subjects: Sequence[tuple[str, Subject]]) -> dict[str, Curve]:
        """Subjects with one label share a curve if they differ only in their seed."""
        plans = []
        for number, (label, subject) in enumerate(subjects, 1):
            configs = [self._config(subject, number, value) for value in self.values]
            plans.append((label, subject, configs))
        series: dict[str, list[list[Measurement]]] = defaultdict(list)
        for label, subject, configs in plans:
            runs = []
            for value, config in zip(self.values, configs, strict=True):
                print(f"{label}, {self.key}={value:g}")
                results = testing.test(config, subject, self.camera, self.trust)
                if "psnr" not in results["metrics"]:
                    raise UserError("A sweep needs sharp frames, and this data has none.")
                runs.append(Measurement(Path(config.output, "results.json"), results))
            series[label].append(runs)
        curves = {}
        for label, of_each_subject in series.items():
            curves.update(self._curves(label, of_each_subject))
        return curves

    def _curves(self, label: str, series: Sequence[Sequence[Measurement]]) -> dict[str, Curve]:
        """By their marked labels. `series` has each subject's measurements at all the values."""
        by_first = {measurements[0]: measurements for measurements in series}
        variants = group_seeds(by_first)
        curves = {}
        for number, seeds in enumerate(variants, 1):
            marks = marks_of(seeds)
            if self.base.test.grey:
                marks.append("in grey")
            if len(variants) > 1:
                marks.insert(0, f"variant {number}")
            curve = {}
            for step, value in enumerate(self.values):
                curve[value] = [by_first[seed][step] for seed in seeds]
            curves[marked(label, marks)] = curve
        return curves

    def _config(self, subject: Subject, number: int, value: float) -> Config:
        changes = [
            f"data.degrade.{self.key}={value}",
            f"output={self.folder / 'tests' / str(number) / f'{value:g}'}",
        ]
        if value != self.values[0]:  # the data was checked at the first
            changes.append("data.allow_misfit=true")
        return on_shared_data(subject, self.base, changes)

    def output(self, overwrite: bool) -> Output:
        """Other methods or values of this setting, on this data, are the same job."""
        data = self.base.data
        root = data.folder if data.root else data.root
        job = {"setting": self.key, "data": data.name, "root": root}
        return Output(self.folder, "sweep", ["sweep.csv", "sweep.png", "sweep.pdf"], job, overwrite)

    def write(self, curves: dict[str, Curve], metric: str, output: Output) -> None:
        scores = {label: _scores_of(curve) for label, curve in curves.items()}
        metrics = _metrics_in(scores)
        plotted = {}
        for label, points in scores.items():
            if all(metric in point for point in points.values()):
                plotted[label] = points
        if not plotted:
            raise UserError(
                f"No method has a {metric} to plot. The results in {self.folder / 'tests'} have "
                f"{', '.join(metrics)}."
            )
        with output.writing(), new_figure(list(plotted), (5, 3.4)) as figure:
            write_whole(self.folder / "sweep.csv", self._csv(curves, scores, metrics))
            self._plot(figure, plotted, metric)
            save(figure, self.folder / "sweep.png", dpi=160)
            save(figure, self.folder / "sweep.pdf", dpi=160)

    def _csv(
        self, curves: dict[str, Curve], scores: dict[str, CurveScores], metrics: Sequence[str]
    ) -> str:
        headings = ["method", self.key, "seeds"]
        for metric in metrics:
            headings += [metric, f"{metric}_spread"]
        rows: list[list[Any]] = [headings]
        for label, curve in curves.items():
            for value, seeds in curve.items():
                point = scores[label][value]
                row: list[Any] = [label, value, len(seeds)]
                for metric in metrics:
                    if metric in point:
                        row += [point[metric].mean, point[metric].spread]
                    else:
                        row += ["", ""]
                rows.append(row)
        return csv_text(rows)

    def _plot(self, figure: "Figure", scores: dict[str, CurveScores], metric: str) -> None:
        figure.set_layout_engine("constrained")
        axes = figure.add_subplot()
        x = sorted(self.values)
        lines = []
        for points, marker in zip(scores.values(), cycle("os^Dv<>p")):
            means = [points[value][metric].mean for value in x]
            spreads: Any = [points[value][metric].spread for value in x]
            bars = None if None in spreads else spreads
            lines.append(axes.errorbar(x, means, bars, marker=marker, markersize=4, capsize=2))
        ylabel = heading(metric)
        if metric in ("psnr", "psnr_sequence"):
            ylabel += " (dB)"
        axes.set(xlabel=AXES[self.key], ylabel=ylabel)
        axes.grid(alpha=0.3)
        axes.legend(lines, list(scores), fontsize="small")


def _scores_of(curve: Curve) -> CurveScores:
    return {
        value: average(seeds, lambda seed: seed.results["metrics"])
        for value, seeds in curve.items()
    }


def _metrics_in(scores: dict[str, CurveScores]) -> list[str]:
    metrics: list[str] = []
    for points in scores.values():
        for point in points.values():
            metrics.extend(point)
    return list(dict.fromkeys(metrics))
