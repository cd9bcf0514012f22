"""The 64-bit words of Prophesee's EVT2.1, as the GenX320 sends them.

Bits 63-60 are a word's kind. Kinds 0 and 1 are darker and brighter events: bits 59-54 are the low
part of the time, 53-43 are x, 42-32 are y, and 31-0 say which of the 32 pixels from x on fired.
Kind 8 holds the high part of the time in bits 59-32.
"""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ..events.columns import Columns

WORDS = 1 << 17  # decoded at a time
TIME_HIGH = 8
TURN = 1 << 28  # of the high part of the time, which wraps after 4.8 hours


def decode_words(file: BinaryIO) -> Iterator[Columns]:
    """Events ahead of the first time word have no time, and are left out, as is a cut last word."""
    last_high = -1
    while piece := file.read(8 * WORDS):
        halves = np.frombuffer(piece, "<u4", len(piece) // 8 * 2).reshape(-1, 2)
        kind = halves[:, 1] >> 28
        is_time = kind == TIME_HIGH

        highs = (halves[is_time, 1] % TURN).astype(np.int64)
        if last_high < 0:
            highs = np.r_[last_high, np.unwrap(highs, period=TURN)]
        else:
            highs = np.unwrap(np.r_[last_high, highs], period=TURN)
        last_high = int(highs[-1])
        high = highs[is_time.cumsum()]

        rows = np.flatnonzero((kind <= 1) & (high >= 0))
        fired = np.unpackbits(halves[rows, :1].view(np.uint8), bitorder="little")
        word, pixel = np.divmod(np.flatnonzero(fired), 32)
        rows = rows[word]
        head = halves[rows, 1].astype(np.int64)
        t = high[rows] * 64 + (head >> 22) % 64
        x = (head >> 11) % 2048 + pixel
        y = head % 2048
        yield t, x, y, kind[rows] == 1
