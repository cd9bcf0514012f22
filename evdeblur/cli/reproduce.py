"""Train and test each of our rows of a table, skip what is finished, then write the table."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from . import main
from .arguments import Arguments, labelled, path, positive

if TYPE_CHECKING:
    from evdeblur.tables.reproducing import RowJob
    from evdeblur.tables.spec import Row, TableSpec


def declare(add: Arguments) -> None:
    add("table", str, "a YAML file, or a shipped table such as cmta-1 or stednet-3")
    add.overrides("for every row, such as data.root=DIR")
    add("--toy", bool, "tiny models on the embedded data, in a minute or two")
    add("--list", bool, "only print the commands, a line for each row and seed")
    add("--seeds N", positive, "train with seeds 0 to N - 1")
    add("--gpus N", positive, "run side by side on this many", default=1)
    add("--dataset", str, "only this dataset's rows, for a table that has several")
    add("--row LABEL", str, "only this row; may be repeated", action="append")
    add("--weights LABEL=FILE", str, "test, do not train", action="append", default=[])
    add("--retrain", bool, "set aside the runs whose code has changed, and train them anew")
    add("-o --output DIR", path, "default: runs, or runs/toy")
    add.overwrite()


def _chosen_rows(spec: "TableSpec", options: Namespace) -> dict[int, "Row"]:
    """The rows to run, with any weights, by the `id` of the table's own."""
    from evdeblur.data.errors import UserError

    datasets = [str(section.dataset) for section in spec.sections]
    if options.dataset not in (None, *datasets):
        raise UserError(f"The table has the datasets {', '.join(datasets)}, not {options.dataset}.")
    rows: list[Row] = []
    for section in spec.sections:
        if options.dataset in (None, section.dataset):
            rows.extend(row for row in section.rows if row.config)
    labels = [row.label for row in rows]
    trained = [row.label for row in rows if not row.needs_weights]  # anew for each dataset

    weights = {}
    for text in options.weights:
        if "=" in text:
            label, file = labelled(text)
            weights[label] = file
        else:
            weights[text] = ""  # which is refused below
    for label in [*weights, *(options.row or ())]:
        if label not in labels:
            raise UserError(f"No row {label} can be run. These can: {'; '.join(labels)}.")
        if label in weights and (trained.count(label) > 1 or not weights[label]):
            raise UserError(f"Write --weights {label}=FILE, and say which --dataset it is for.")

    chosen = {}
    for row in rows:
        if not options.row or row.label in options.row:
            given = weights.get(row.label, row.weights)
            chosen[id(row)] = row.model_copy(update={"weights": given})
    return chosen


def _runnable(rows: dict[int, "Row"], options: Namespace) -> dict[int, "Row"]:
    """A row that needs weights and has none is passed over, unless it was asked for."""
    from evdeblur.data.errors import UserError

    stream = sys.stderr if options.list else sys.stdout
    for label in dict.fromkeys(row.label for row in rows.values() if row.lacks_weights):
        advice = f"needs its authors' file. Give --weights {shlex.quote(f'{label}=FILE')}."
        if options.row:
            raise UserError(f"The row {label} {advice}")
        print(f"{label} is passed over: it {advice}", file=stream)
    return {key: row for key, row in rows.items() if not row.lacks_weights}


def run(options: Namespace) -> int:
    from evdeblur.data.errors import UserError
    from evdeblur.tables import build_table, read_table, render, table_output, write_table
    from evdeblur.tables.reproducing import earlier_jobs, jobs_for
    from evdeblur.tables.running import run_jobs

    name, spec = read_table(options.table)
    root = options.output or Path("runs/toy" if options.toy else "runs")
    seeds = options.seeds or spec.seeds
    jobs_of_row = {
        key: jobs_for(row, root, seeds, options.toy, options.overrides, options.retrain)
        for key, row in _runnable(_chosen_rows(spec, options), options).items()
    }
    by_output = {job.output: job for of_row in jobs_of_row.values() for job in of_row}
    jobs = list(by_output.values())  # rows that share a job run it once

    _refuse_unused(options.overrides, jobs)
    stale = _report_stale_runs(jobs, root, options)
    waiting = [job for job in jobs if not job.is_finished()]
    for job in waiting:
        if job.run:
            job.run.refuse_stretching(job.settings())
    if options.list:
        _print_commands(waiting, len(jobs), options.gpus)
        return 0

    output = table_output(options.table, root / "tables", options.overwrite)
    finished = by_output.keys() - {job.output for job in waiting + stale}
    print(f"{len(finished)} of {len(jobs)} jobs are finished.")
    if options.gpus > 1 and waiting:
        statuses = run_jobs(waiting, options.gpus)
    else:
        statuses = _in_turn(waiting)
    if max(statuses, default=0) > 128:
        return max(statuses)
    failed = [job.output for job, status in zip(waiting, statuses, strict=True) if status]

    def with_results(row: "Row") -> "Row":
        """Those of this command, or those of an earlier one that still hold."""
        if id(row) in jobs_of_row:
            shown = [job for job in jobs_of_row[id(row)] if job.output not in failed]
        else:
            shown = earlier_jobs(row, root, seeds, options.toy, options.overrides)
        files = [str(job.results_file) for job in shown]
        return row.model_copy(update={"results": [*row.results, *files]})

    table = build_table(name, spec.with_rows(with_results), [])
    write_table(table, output)
    print(f"\n{render(table, 'text')}\nWrote {root / 'tables' / name}.md, .tex and .csv")
    if failed:
        raise UserError(f"These failed, for the reasons above: {', '.join(map(str, failed))}")
    return 0


def _print_commands(waiting: list["RowJob"], total: int, gpus: int) -> None:
    from evdeblur.tables.running import command_lines

    for job in waiting:
        if job.why_it_must_wait() or any(job.starts_from(other) for other in waiting):
            later = "It gets its line when the run that it starts from has finished."
            print(f"{job.output} is not listed. {later}", file=sys.stderr)
        else:
            print(" && ".join(shlex.join(line) for line in command_lines(job, gpus)))
    left = f"{len(waiting)} of {total} jobs are to do. Afterwards, run this without --list."
    print(left, file=sys.stderr)


def _refuse_unused(overrides: list[str], jobs: list["RowJob"]) -> None:
    from evdeblur.data.errors import UserError

    reasons = {"seed": "--seeds sets the seeds", "output": "-o names the folder"}
    for override in overrides:
        key = override.partition("=")[0]
        if key in reasons or not any(override in job.overrides for job in jobs):
            why = reasons.get(key, "none of the rows that are run reads it")
            raise UserError(f"{key} would have no effect: {why}.")


def _report_stale_runs(jobs: list["RowJob"], root: Path, options: Namespace) -> list["RowJob"]:
    """Says which files changed since each was trained. Returns the jobs that keep such weights."""
    stream = sys.stderr if options.list else sys.stdout
    kept = []
    for job in jobs:
        if job.run is None:
            continue
        changes = job.run.code_changes()
        if not changes.edited:
            continue
        if options.retrain:
            outcome = f"It is now in {job.run.set_aside(root)}, and is trained anew."
        else:
            outcome = "Its weights are kept, and marked. --retrain trains it anew."
            kept.append(job)
        print(f"{job.run.folder} is stale: {changes} since its training. {outcome}", file=stream)
    return kept


def _in_turn(jobs: list["RowJob"]) -> list[int]:
    """Each job's exit status. One above 128 means a signal, after which nothing more starts."""
    statuses: list[int] = []
    for number, job in enumerate(jobs, 1):
        print(f"\n[{number}/{len(jobs)}] {job.output}", flush=True)
        reason = job.why_it_must_wait()
        if reason:
            print(reason, file=sys.stderr)
            statuses.append(1)
            continue
        status = 0
        for command in job.commands():
            status = main(command)
            if status:
                break
        statuses.append(status)
        if status > 128:
            break
    return statuses
