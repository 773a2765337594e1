"""Every kind of file gives the frames that decoding from the start gives, with either decoder."""

import io
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import painted_videos as pv
import vidsample
from vidsample import index
from vidsample.demuxer import Demuxer
from vidsample.in_order import InOrderDecoder
from vidsample.seeking import SeekingDecoder

OPEN_GOP = {"x264-params": "open-gop=1"}
HEVC_LAYERS = {"x265-params": pv.X265["x265-params"] + ":temporal-layers=3:log2-max-poc-lsb=4"}
MPEG4_B = {"bf": "2", "b": "2M"}


def copied(path, codec="libx264", options=None, **edits):
    return pv.remux(pv.write(path.with_suffix(".source.mp4"), codec, options), path, **edits)


def stamped_late(path, codec="libx264", options=None, number=19, **settings):
    source = pv.write(path.with_suffix(".source.mp4"), codec, options, **settings)
    return pv.restamp(source, path, number, frames=2.9)


def edited_mpeg4(path, edit, options=MPEG4_B, **settings):
    source = pv.write(path.with_suffix(".source.avi"), "mpeg4", options, **settings)
    return pv.write_mpeg4_packets(path, edit(pv.payloads(source)))


def like_hmdb51(packets):
    first, *rest = pv.pack_like_divx(packets)
    return [first, b"\x7f", *rest]


def edited_bytes(path, edit, **settings):
    path.write_bytes(edit(pv.write(path, **settings).read_bytes()))
    return path


def end_hidden(data):
    """Shorten an MP4's edit list to one second."""
    at = data.rindex(b"elst") + 12
    return data[:at] + (1000).to_bytes(4) + data[at + 4 :]


def cut_short(path, **settings):
    """In the middle of a packet: between two, the file would only be shorter, and not damaged."""
    data, packet = pv.write(path, **settings).read_bytes(), pv.payloads(path)[-4]
    path.write_bytes(data[: data.rindex(packet) + len(packet) // 2])
    return path


# Files whose frames are 0 to 39, and that can be indexed without decoding.
PLANNED = {
    "h264.mp4": pv.write,
    "h264.mkv": pv.write,
    "h264.ts": pv.write,
    "h264.flv": pv.write,
    "h264.avi": pv.write,
    "raw.h264": pv.write,
    "raw.hevc": partial(pv.write, codec="libx265"),
    "open_gop.mp4": partial(pv.write, options=OPEN_GOP),
    "indexed_fragments.mp4": partial(pv.write, container_options={"movflags": "dash+global_sidx"}),
    "fragments.mp4": partial(pv.write, container_options={"movflags": "frag_keyframe+empty_moov"}),
    "variable_rate.mp4": partial(pv.write, milliseconds=[i * (i + 9) for i in range(40)]),
    "shared_times.mkv": partial(copied, tie=2),
    "late_stamp.mov": partial(stamped_late, options={"bf": "0"}),
    "late_b_frame.mkv": partial(stamped_late, number=15),
    "late_hevc.mp4": partial(stamped_late, codec="libx265", number=15),
    "late_mpeg2.mov": partial(stamped_late, codec="mpeg2video", options={"bf": "2"}, number=15),
    "late_vp9.mkv": partial(stamped_late, codec="libvpx-vp9", options={"cpu-used": "8"}),
    "scaling_lists.mp4": partial(pv.write, options={"x264-params": "cqm4=" + ",".join(["9", "17"] * 8)}),
    "frames_or_fields.mp4": partial(pv.write, options={"x264-params": "fake-interlaced=1"}),
    "interlaced.ts": partial(pv.write, options={"flags": "+ildct"}),
    "temporal_layers.mp4": partial(pv.write, codec="libx265", options=HEVC_LAYERS),
    "raw.mjpeg": partial(pv.write, codec="mjpeg", pix_fmt="yuvj420p"),
    "hevc.mov": partial(pv.write, codec="libx265"),
    "vp8.webm": partial(pv.write, codec="libvpx"),
    "vp9.webm": partial(pv.write, codec="libvpx-vp9", options={"cpu-used": "8"}),
    "av1.mp4": partial(pv.write, codec="libsvtav1", frames=[pv.paint(i, 64) for i in range(40)]),
    "mjpeg.avi": partial(pv.write, codec="mjpeg", pix_fmt="yuvj420p"),
    "mpeg2.ts": partial(pv.write, codec="mpeg2video", options={"bf": "2"}),
    "mpeg4.avi": partial(pv.write, codec="mpeg4"),
    "mpeg4_b_frames.avi": partial(pv.write, codec="mpeg4", options=MPEG4_B),
    "mpeg4_b_frames.mp4": partial(pv.write, codec="mpeg4", options=MPEG4_B),
    "packed.avi": partial(edited_mpeg4, edit=pv.pack_like_divx),
    "hmdb51.avi": partial(edited_mpeg4, edit=like_hmdb51),
    "placeholder.avi": partial(edited_mpeg4, edit=lambda p: [*p[:7], pv.PLACEHOLDER, *p[7:]], options={}),
}
UNPLANNED = {
    "intra_refresh.mp4": partial(pv.write, options={"intra-refresh": "1"}),
    "mpeg2.mpg": partial(pv.write, codec="mpeg2video", options={"bf": "2"}),
    "wmv2.wmv": partial(pv.write, codec="wmv2"),
    "animation.gif": partial(pv.write, codec="gif", pix_fmt="rgb8"),
}
# Files that show other frames than 0 to 39.
EDITED = {
    "trimmed.mp4": partial(copied, hide_frames=17),
    "trimmed_open_gop.mp4": partial(copied, options=OPEN_GOP, hide_frames=17),
    "end_hidden.mp4": partial(edited_bytes, edit=end_hidden, options=OPEN_GOP),
    "starts_mid_gop.ts": partial(copied, drop_packets=5),
    "starts_in_open_gop.mkv": partial(copied, codec="libx265", drop_packets=9),
    "joined.ts": partial(edited_bytes, edit=lambda data: data + data),
    "cut.mp4": partial(cut_short, container_options={"movflags": "faststart"}),
    "cut.h264": cut_short,
    "cut.mkv": cut_short,
    "cut.avi": partial(cut_short, codec="mpeg4"),
    "ends_packed.avi": partial(edited_mpeg4, edit=lambda p: pv.pack_like_divx(p)[:-2]),
    "ends_in_placeholder.avi": partial(edited_mpeg4, edit=lambda p: [*p, pv.PLACEHOLDER], options={}),
    "packed_still.avi": partial(edited_mpeg4, edit=pv.pack_like_divx, frames=[pv.paint(5) * 0] * 40),
    "one_frame.mp4": partial(pv.write, frames=1),
}
MAKERS = PLANNED | UNPLANNED | EDITED
DECORD_REFUSES = {
    "av1.mp4": "no AV1 decoder",
    "animation.gif": "no GIF decoder",
    "h264.ts": "transport and program streams",
    "trimmed.mp4": "hides",
    "cut.mp4": "damaged",
}
DECORD_READS = [
    "h264.mp4",
    "hevc.mov",
    "vp9.webm",
    "mpeg4.avi",
    "packed.avi",
    "hmdb51.avi",
    "placeholder.avi",
]

needs_decord = pytest.mark.skipif(not find_spec("decord"), reason="decord has no wheel for this platform")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return lambda name: folder / name if (folder / name).exists() else MAKERS[name](folder / name)


@pytest.mark.parametrize("name", PLANNED | UNPLANNED)
def test_every_frame_shows_its_own_index(file, name):
    assert vidsample.probe(file(name)).num_frames == 40
    assert pv.painted_indices(vidsample.read_frames(file(name), range(40))) == list(range(40))


@pytest.mark.parametrize("short_bytes", [0, 2**22], ids=["as_if_long", "short"])
@pytest.mark.parametrize("name", MAKERS)
def test_sparse_reads_equal_decoding_from_the_start(file, name, short_bytes, monkeypatch):
    monkeypatch.setattr(index, "_MAX_KEPT_BYTES", short_bytes)
    truth = pv.decode_from_start(file(name))

    @settings(derandomize=True, database=None, deadline=None, max_examples=12)
    @given(st.lists(st.integers(0, len(truth) - 1), max_size=6))
    def check(indices):
        assert np.array_equal(video.read_frames(indices), truth[indices])

    with vidsample.Video(file(name)) as video:
        assert video.info.num_frames == len(truth)
        check()
        for frame in reversed(range(len(truth))):
            assert np.array_equal(video.read_frames([frame])[0], truth[frame])


@pytest.mark.parametrize("name", [*PLANNED, "trimmed.mp4"])
def test_ordinary_files_are_not_decoded_from_the_start(file, name, monkeypatch):
    path = file(name)
    monkeypatch.setattr(InOrderDecoder, "__init__", lambda *_: pytest.fail("decoded from the start"))
    monkeypatch.setattr(Demuxer, "_walk_to", lambda *_: pytest.fail("went back to the start"))
    monkeypatch.setattr(index, "_MAX_KEPT_BYTES", 0)
    for sampler in (vidsample.TSN(3), vidsample.Pairs(4), vidsample.FrameSkip(13)):
        vidsample.read_clip(path, sampler)


@pytest.mark.parametrize("name", ["h264.mp4", "raw.h264", "hevc.mov", "mpeg2.ts", "packed.avi"])
def test_frames_that_nothing_needs_are_not_decoded(file, name, monkeypatch):
    decoded, decode = [], SeekingDecoder._decode
    with vidsample.Video(file(name)) as video:
        monkeypatch.setattr(SeekingDecoder, "_decode", lambda *a: decoded.append(decode(*a)) or decoded[-1])
        video.read_frames([21])
    frames = [frame.pts for some in decoded for frame in some]
    assert 21 in frames
    assert min(frames) >= 12
    assert len(frames) <= 7


def test_opening_an_mp4_reads_few_of_its_packets(tmp_path):
    class Counted(io.FileIO):
        bytes_read = 0

        def read(self, size):
            self.bytes_read += size
            return super().read(size)

    noise = np.random.default_rng(0).integers(256, size=(300, 48, 64, 3), dtype=np.uint8)
    path = pv.write(tmp_path / "a.mp4", options={"qp": "0", "preset": "ultrafast"}, frames=list(noise))
    with Counted(path) as file:
        assert vidsample.probe(file) == vidsample.VideoInfo(300, 64, 48, 25)
        assert file.bytes_read < path.stat().st_size / 3


def test_a_file_without_an_index_is_decoded_once_by_reads_in_order(file, monkeypatch):
    starts, decode_all = [], InOrderDecoder._decode
    with vidsample.Video(file("wmv2.wmv")) as video:
        monkeypatch.setattr(InOrderDecoder, "_decode", lambda *given: starts.append(1) or decode_all(*given))
        assert [pv.painted_indices(video.read_frames([i]))[0] for i in (3, 4, 10)] == [3, 4, 10]
    assert not starts


def test_an_edit_list_hides_the_frames_before_the_cut(file):
    assert pv.painted_indices(vidsample.read_frames(file("trimmed.mp4"), [0, 22])) == [17, 39]


@needs_decord
@pytest.mark.parametrize("name", MAKERS)
def test_decord_gives_the_same_frames_or_an_error(file, name):
    with vidsample.Video(file(name)) as video:
        indices = [video.info.num_frames - 1, *vidsample.FrameSkip(7).indices(video.info.num_frames)]
        expected = video.read_frames(indices)
    try:
        clip = vidsample.read_frames(file(name), indices, decoder="decord")
    except vidsample.VideoError:
        assert name not in DECORD_READS
    else:
        assert pv.painted_indices(clip) == pv.painted_indices(expected)
        assert pv.difference(clip, expected) < 1


@pytest.mark.parametrize(("name", "cause"), DECORD_REFUSES.items())
def test_decord_says_why_it_refuses(file, name, cause):
    with pytest.raises(vidsample.VideoError, match=f"{name}: decord can't read.*{cause}"):
        vidsample.read_frames(file(name), [0], decoder="decord")


@needs_decord
def test_a_wrong_frame_from_decord_is_caught(file, monkeypatch):
    import decord

    advance = decord.VideoReader.next
    monkeypatch.setattr(decord.VideoReader, "next", lambda reader: [advance(reader), advance(reader)][1])
    with pytest.raises(vidsample.VideoError, match="its frame 3 differs"):
        vidsample.read_frames(file("h264.mp4"), [3], decoder="decord")
