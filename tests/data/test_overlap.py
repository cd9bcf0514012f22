import threading

import pytest

from evdeblur.data.overlap import overlapped


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_and_little_is_drawn_ahead(threads):
    drawn = []
    items = (drawn.append(k) or k for k in range(20))
    for k, result in enumerate(overlapped(lambda k: k * k, items, threads)):
        assert result == k * k and len(drawn) == min(k + 1 + threads, 20)


def test_an_item_is_worked_on_while_the_next_is_made():
    both = threading.Barrier(2, timeout=20)

    def items():
        for k in range(3):
            yield k
            both.wait()

    assert len(list(overlapped(lambda _: both.wait(), items()))) == 3


def test_an_error_comes_in_its_turn_and_ends_the_work():
    done, taken, threads = [], [], threading.active_count()
    with pytest.raises(ZeroDivisionError):
        taken.extend(overlapped(lambda k: done.append(k) or 6 // (2 - k), range(9)))
    assert (done, taken, threading.active_count()) == ([0, 1, 2], [3, 6], threads)


def test_work_that_was_handed_over_outlasts_a_failing_source():
    done = []
    with pytest.raises(ZeroDivisionError):
        list(overlapped(done.append, (6 // (3 - k) for k in range(9))))
    assert done == [2, 3, 6]
