"""Lists of instants: one time a line, or a table with a `time` column such as slow/times.csv."""

import re
from itertools import islice
from pathlib import Path

from ..errors import UserError
from ..events.arrays import Time
from .text import body_of, cells_of, lines_of, parse_time, refuse_thousands

TIMES = "times.csv"
MOST_TIMES = 1_000_000  # which six digits can name
_NO_VALUE = re.compile(r"[+-]?(nan|inf(inity)?|n/?a|null|none)", re.IGNORECASE)
_ALIASES = dict.fromkeys(("time", "times", "t", "timestamp", "timestamps"), "time")


def read_times(path: Path) -> list[Time]:
    for number, text in islice(lines_of(path), 100):  # these would pass for title lines
        if _NO_VALUE.fullmatch(text.strip()):
            parse_time(text, f"{path}, line {number}")
    layout, lines = body_of(path, _ALIASES, bool, 1)
    column, cells = layout.columns.get("time", 0), []
    times: list[Time] = []
    for number, text in lines:
        row, where = cells_of(text, layout.delimiter), f"{path}, line {number}"
        if not column < len(row) <= max(layout.width, 1):
            raise UserError(f"{where} is {text[:80]!r}. Write one time to a line.")
        if len(times) == MOST_TIMES:
            raise UserError(f"{path} holds more than the limit of {MOST_TIMES:,} times.")
        cells.append(row[column])
        times.append(parse_time(row[column], where))
    if not times:
        raise UserError(f"{path} holds no times. Write one to a line.")
    refuse_thousands(cells, layout, path)
    return times
