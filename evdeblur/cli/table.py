"""Build a table from results files: one of the papers', or your own."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from .arguments import add_overwrite, path


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", help="a YAML file, or a shipped table such as cmta-1 or stednet-3")
    add("results", type=path, nargs="*", help="results files, or folders to search (default: runs)")
    add("--format", choices=["text", "markdown", "latex", "csv"], default="text", help="to print")
    add(
        "-o", "--output", type=path, metavar="DIR", help="also write <name>.md, .tex and .csv there"
    )
    add("--by-sequence", action="store_true", help="add each sequence's scores")
    add(
        "--compare",
        nargs=2,
        action="append",
        default=[],
        metavar="ROW",
        help="add the difference between two rows, with a bootstrap interval over the sequences",
    )
    add_overwrite(parser)


def run(options: Namespace) -> None:
    from evdeblur.tables import build_table, read_table, render, table_output, write_table

    output = options.output and table_output(options.name, options.output, options.overwrite)
    built = build_table(
        *read_table(options.name), options.results or [p for p in [path("runs")] if p.is_dir()]
    )
    built = replace(built, by_sequence=options.by_sequence, pairs=options.compare)
    print(render(built, options.format), end="")
    if output:
        write_table(built, output)
