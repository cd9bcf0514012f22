"""Sizes past which input is refused before memory is taken for it."""

from ..errors import UserError

MAX_SIDE = 8192  # pixels; the largest event sensors have 1280 x 960, HighREV 1632 x 1224
MAX_EVENTS = 200_000_000  # in one exposure; a GoPro frame has about 2 million
MAX_TOTAL = 50_000_000_000  # events in one file; an hour at 10 million a second has 36 billion
MAX_LINE = 100_000  # characters in a line of a table


def check_total(declared: int, stored: int, source: object) -> None:
    """`stored` is the most events that the file has room for."""
    if declared > stored:
        raise UserError(f"{source} declares {declared:,} events, but holds at most {stored:,}.")
    if declared > MAX_TOTAL:
        raise UserError(f"{source} declares {declared:,} events; the limit is {MAX_TOTAL:,}.")


def check_size(size: tuple[int, int], source: object) -> None:
    if max(size) > MAX_SIDE:
        raise UserError(f"{source} is {size[1]}x{size[0]} pixels; the limit is {MAX_SIDE} a side.")


def check_event_count(count: int, source: object) -> None:
    if count > MAX_EVENTS:
        raise UserError(
            f"{source}: one exposure holds {count:,} events or more; the limit is {MAX_EVENTS:,}. "
            "Are the exposures in the events' time unit?"
        )
