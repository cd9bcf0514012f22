"""What is printed after a test: the scores, with any published figure for that method and data."""

from pathlib import Path

from evdeblur.data.datasets.counts import PUBLISHED_COUNTS
from evdeblur.evaluation.results import Results, on_training_data, summarise

from .cells import DATASETS
from .matching import is_row
from .measured import Result
from .spec import Part, Row, read_table, shipped_tables


def summarise_with_quoted(results: Results) -> str:
    run, name = Result(Path("results.json"), results), results["dataset"]["name"]
    for table in shipped_tables() if name in PUBLISHED_COUNTS and results["metrics"] else ():
        for part in (part for part in read_table(table)[1].sections if part.dataset == name):
            for row in part.rows:
                if row.quoted.keys() & results["metrics"].keys() and is_row(run, row):
                    return f"{summarise(results)}\n{_beside(run, row, part)}"
    return summarise(results)


def _beside(run: Result, row: Row, part: Part) -> str:
    metrics = run.results["metrics"]
    quoted = {name: value for name, value in row.quoted.items() if name in metrics}
    figures = ", ".join(f"{name.upper()} {value:g}" for name, value in quoted.items())
    reasons = run.departures(part.protocol)
    reasons += ["this is training data"] * on_training_data(run.results)
    line = f"  Quoted for {row.label} on {DATASETS[run.dataset['name']]}: {figures}."
    if reasons:
        return f"{line} That is another benchmark: {'; '.join(reasons)}."
    gaps = (f"{k.upper()} {metrics[k] - v:+.{2 if 'psnr' in k else 4}f}" for k, v in quoted.items())
    return f"{line} Ours differs by {', '.join(gaps)}."
