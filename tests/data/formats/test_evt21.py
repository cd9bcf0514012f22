"""The decoder of EVT2.1, against the events that random streams were written from."""

import io
import random

import pytest

from evdeblur.data.errors import UserError
from evdeblur.data.formats import evt21
from evdeblur.data.formats.prophesee import decode


def random_stream(rng, start):
    """The bytes, and the (t, x, y, brighter) that they hold."""
    words = []
    events = []
    t = start
    high = None
    for _ in range(rng.randrange(1, 200)):
        t += rng.choice([0, 1, 40, 5000])
        if t // 64 != high:
            high = t // 64
            words.append(8 << 60 | high % 2**28 << 32)
        if rng.random() < 0.1:  # a trigger edge, or a word of the sensor's own
            words.append(rng.choice([10, 14, 15]) << 60 | rng.getrandbits(60))
        x = 32 * rng.randrange(64)
        y = rng.randrange(2048)
        brighter = rng.random() < 0.5
        pixels = sorted(rng.sample(range(32), rng.choice([0, 1, 3, 32])))
        mask = sum(1 << pixel for pixel in pixels)
        words.append(brighter << 60 | t % 64 << 54 | x << 43 | y << 32 | mask)
        events += [(t, x + pixel, y, brighter) for pixel in pixels]
    return b"".join(word.to_bytes(8, "little") for word in words), events


def decoded(stream):
    pieces = evt21.decode_words(io.BytesIO(stream))
    return [event for columns in pieces for event in zip(*columns, strict=True)]


@pytest.mark.parametrize("words", [1, 7, 4096])
@pytest.mark.parametrize("start", [0, 2**33 + 5, 2**34 - 20_000])  # the last one wraps
def test_every_event_comes_back(monkeypatch, words, start):
    monkeypatch.setattr(evt21, "WORDS", words)
    for seed in range(4):
        stream, events = random_stream(random.Random(seed), start)
        assert decoded(stream) == events


def test_a_stream_that_is_cut_at_both_ends_gives_its_timed_events():
    stream, events = random_stream(random.Random(0), 10**6)
    untimed = (1 << 60 | 5).to_bytes(8, "little")
    assert decoded(untimed + stream + untimed[:5]) == events


def test_a_header_without_an_end_is_refused(tmp_path):
    stream, _ = random_stream(random.Random(0), 0)
    path = tmp_path / "old.raw"
    path.write_bytes(b"% evt 2.1\n" + stream)
    with pytest.raises(UserError, match=r"old\.raw is EVT2\.1 without a `% end` line"):
        decode(path)
