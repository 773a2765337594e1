"""What is read from H.264 and HEVC headers, in cases that encoders don't readily produce."""

import av

import painted_videos as pv
from vidsample.headers import headers_for
from vidsample.headers.nal import nearest_order

START_CODE = b"\x00\x00\x01"


def skippable(path, packets):
    with av.open(str(path)) as container:
        headers = headers_for(container.streams.video[0].codec_context)
        return [picture.is_skippable for picture in headers.read(map(av.Packet, packets))]


def test_the_order_count_wraps_to_the_nearest_value():
    assert [nearest_order(30, low_bits, 4) for low_bits in (15, 2, 6, 7, 12)] == [31, 34, 38, 23, 28]


def test_a_packet_that_brings_parameters_is_not_skipped(tmp_path):
    path = pv.write(tmp_path / "a.h264", frames=5)
    packets = pv.payloads(path)
    assert skippable(path, packets) == [False, False, False, True, True]
    (picture_set,) = (unit for unit in packets[0].split(START_CODE)[1:] if unit[0] & 31 == 8)
    packets[3] = START_CODE + picture_set + packets[3]
    assert skippable(path, packets) == [False, False, False, False, True]


def test_only_the_top_temporal_layer_of_hevc_is_skipped(tmp_path):
    layers = {"x265-params": pv.X265["x265-params"] + ":temporal-layers=2"}
    path = pv.write(tmp_path / "a.hevc", "libx265", layers, frames=5)
    packets = pv.payloads(path)
    assert skippable(path, packets)[-1]
    lowered = bytearray(packets[-1])
    lowered[lowered.index(START_CODE) + 4] = 1  # the layer, plus one
    assert not skippable(path, [*packets[:-1], bytes(lowered)])[-1]
