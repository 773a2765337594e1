"""Pipes, and a server on this machine that drops its connections."""

import io
import os
import socket
import threading
from contextlib import contextmanager, suppress

import av
import pytest

import damaged_videos as dv
import painted_videos as pv
import vidsample
from vidsample import Gap, Live, VideoError, read_stream

HANG = b"hang"


def painted(items):
    return [i for item in items if not isinstance(item, Gap) for i in pv.painted_indices(item.frames[0])]


@contextmanager
def serving(*replies):
    """Answers each connection with the next reply. One that ends in `HANG` then falls silent."""
    requests, is_over = [], threading.Event()

    def answer(connection, reply):
        with connection, suppress(OSError):
            requests.append(connection.recv(4096))
            head = b"" if reply.startswith(b"HTTP") else b"HTTP/1.0 200 OK\r\n\r\n"
            connection.sendall(head + reply.removesuffix(HANG))
            if reply.endswith(HANG):
                is_over.wait()

    def serve():
        with server, suppress(OSError):
            for reply in replies:
                threading.Thread(target=answer, args=(server.accept()[0], reply), daemon=True).start()

    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, daemon=True).start()
    try:
        yield f"http://ann:secret@127.0.0.1:{server.getsockname()[1]}/camera", requests
    finally:
        is_over.set()
        server.close()


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return dv.sound(tmp_path_factory.mktemp("live") / "a.ts", bf="0")


def whole(data):
    """A reply that says how long it is, so that its end is no drop."""
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(data) + data


def keyframe_at(path, second):
    """Where that second begins in a transport stream, with the tables that come before each keyframe."""
    with av.open(str(path)) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.is_keyframe][second] - 2 * 188


@pytest.mark.parametrize("suffix", [".ts", ".mkv"])
def test_a_pipe_gives_frames_before_it_ends(tmp_path, suffix):
    path = dv.sound(tmp_path / f"a{suffix}")
    data, half, may_go_on, waits = path.read_bytes(), dv.position(path, 125), threading.Event(), []
    reading, writing = os.pipe()

    def send():
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(data[:half])
            pipe.flush()
            waits.append(may_go_on.wait(20))
            pipe.write(data[half:])

    threading.Thread(target=send, daemon=True).start()
    items = []
    with os.fdopen(reading, "rb") as pipe:
        for item in read_stream(Live(pipe), 5, batch=1):
            items.append(item)
            if item.end >= 4:
                may_go_on.set()
    assert waits == [True]
    assert (painted(items), items[-1].end) == (list(range(0, 250, 5)), pytest.approx(10))


def test_a_recording_at_an_address_is_read_once(recording):
    with serving(*[recording.read_bytes()] * 3) as (address, _):
        items = list(read_stream(Live(address), 5))
    assert painted(items) == list(range(0, 250, 5))
    assert not any(isinstance(item, Gap) for item in items)


@pytest.mark.parametrize("ending", [b"", HANG])
def test_a_stream_that_drops_and_comes_back_has_a_gap(recording, ending):
    data = recording.read_bytes()
    parts = data[: keyframe_at(recording, 3)] + ending, whole(data[keyframe_at(recording, 7) :])
    with serving(*parts) as (address, _):
        items = list(read_stream(Live(address, timeout=1), 5))
    (gap,) = [item for item in items if isinstance(item, Gap)]
    assert (gap.start, gap.end) == (3, 7)
    assert gap.cause.startswith("the stream dropped")
    assert painted(items) == [*range(0, 75, 5), *range(175, 250, 5)]


def test_a_camera_that_restarts_goes_on_after_the_time_that_it_was_away(recording, tmp_path):
    again = pv.write(tmp_path / "b.ts", frames=[pv.paint(200)] * 50).read_bytes()
    with serving(recording.read_bytes() + HANG, whole(again)) as (address, _):
        *_, gap, last = read_stream(Live(address, timeout=1), 5)
    assert gap.start == 10
    assert gap.end >= 10.8
    assert (set(painted([last])), last.end - last.start) == ({200}, pytest.approx(2, abs=0.25))


def test_a_stream_that_breaks_off_for_good_ends_with_a_gap(recording):
    data = recording.read_bytes()
    with serving(whole(data)[: keyframe_at(recording, 5) - len(data)]) as (address, _):
        *_, at_once, later = read_stream(Live(address, patience=1), 5)
    assert (at_once.start, at_once.end) == (5, later.start)
    assert later.end >= 6
    assert at_once.cause.startswith("the stream dropped")


def test_only_the_address_that_was_given_is_opened(recording):
    with serving(recording.read_bytes()) as (other, requests):
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{other}.ts\n#EXT-X-ENDLIST\n".encode()
        redirection = f"HTTP/1.1 302 Found\r\nLocation: {other}\r\n\r\n".encode()
        for reply in (playlist, redirection):
            with serving(reply) as (address, _), pytest.raises(VideoError) as caught:
                list(read_stream(Live(address), 5))
            assert "secret" not in str(caught.getrepr(style="native").reprcrash) + repr(Live(address))
        for source in (Live(io.BytesIO(playlist)), other):
            with pytest.raises(VideoError):
                vidsample.find_gaps(source)
        assert requests == []


@pytest.mark.parametrize("text", ["file:///a.mp4", "a.mp4", "concat:a.ts|b.ts", "pipe:0"])
def test_other_kinds_of_address_are_refused(text):
    with pytest.raises(ValueError, match="must start with http://"):
        Live(text)
