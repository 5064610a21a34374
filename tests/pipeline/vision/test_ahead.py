import threading
from itertools import count

import pytest

from primprep.vision import ahead
from primprep.vision.ahead import prepared_ahead, streamed_ahead

pytestmark = pytest.mark.timeout(60)


@pytest.fixture(autouse=True)
def three_threads_and_ten_bytes(monkeypatch):
    monkeypatch.setattr(ahead, "usable_cores", lambda: 3)
    monkeypatch.setattr(ahead, "_BYTES_AHEAD", 10)


def one_byte(_):
    return 1


def test_threads_prepare_a_bounded_number_of_inputs_ahead_and_keep_their_order():
    taken = []
    inputs = (taken.append(number) or number for number in range(500))
    with prepared_ahead(str, inputs, on_gpu=True) as outputs:
        assert next(outputs) == "0"
        assert 1 < len(taken) < 100
        assert list(outputs) == list(map(str, range(1, 500)))


def test_streams_run_at_once():
    meeting = threading.Barrier(3, timeout=30)
    streams = [(meeting.wait() for _ in range(2)) for _ in range(3)]
    with streamed_ahead(streams, one_byte, on_gpu=True) as read:
        assert sorted(place for stream in read for place in stream) == [0, 0, 1, 1, 2, 2]


def test_streams_keep_their_order_within_the_limit():
    lengths, made, found = [200, 0, 3, 150, 1, 90, 40], [], []
    streams = [(made.append(n) or n for n in range(length)) for length in lengths]
    with streamed_ahead(streams, one_byte, on_gpu=True) as read:
        for stream in read:
            for item in stream:
                found.append(item)
                # The limit, one for the stream that is being read, and one in each thread.
                assert len(made) - len(found) <= 10 + 1 + 3
    assert found == [n for length in lengths for n in range(length)]


@pytest.mark.parametrize("on_gpu", [False, True])
def test_an_error_comes_in_its_place_and_spares_the_other_streams(on_gpu):
    streams = [(6 // n for n in numbers) for numbers in ([1], [2, 0, 1], [3])]
    with streamed_ahead(streams, one_byte, on_gpu) as read:
        assert list(next(read)) == [6]
        failing = next(read)
        assert next(failing) == 3
        with pytest.raises(ZeroDivisionError):
            next(failing)
        assert list(next(read)) == [2]


def test_streams_that_are_left_unread_stop():
    before = threading.active_count()
    with streamed_ahead([(n for n in count()) for _ in range(9)], one_byte, on_gpu=True) as read:
        assert [next(next(read)) for _ in range(5)] == [0] * 5
    assert threading.active_count() <= before
