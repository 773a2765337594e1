"""Frames look as they are displayed: rotation, pixel shape, colour, HDR and resizing."""

from fractions import Fraction
from importlib.util import find_spec

import av
import numpy as np
import pytest

import painted_videos as pv
import vidsample

LOSSLESS = {"qp": "0"}
COLOURS = np.array([[200, 30, 40], [40, 180, 60], [30, 60, 190], [210, 160, 130], [20, 20, 20], [128] * 3])
BARS = np.broadcast_to(COLOURS.repeat(16, axis=0), (32, 96, 3)) / 255


def bar_colours(pixels):
    height, width, _ = pixels.shape
    return pixels[height // 2, width // 12 :: width // 6].astype(int)


def yuv_frame(rgb, kr, kb, *, full_range=False, bits=8):
    """4:2:0 by the textbook equations, so that FFmpeg's conversion is checked against another."""
    luma = rgb @ [kr, 1 - kr - kb, kb]
    chroma = [(rgb[..., 2] - luma) / (2 - 2 * kb), (rgb[..., 0] - luma) / (2 - 2 * kr)]
    black, luma_span, chroma_span = (0, 255, 255) if full_range else (16, 219, 224)
    planes = [black + luma_span * luma, *(128 + chroma_span * plane[::2, ::2] for plane in chroma)]
    frame = av.VideoFrame(rgb.shape[1], rgb.shape[0], "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        rows = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16).reshape(plane.height, -1)
        rows[:, : plane.width] = np.rint(values * 2 ** (bits - 8))
    return frame


def hdr_signal(sdr, transfer):
    """SDR placed in an HDR signal as ITU-R BT.2408 says: display light, with white at 203 nits."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * sdr**2.4 @ to_bt2020.T
    if transfer == "smpte2084":
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * (nits @ [0.2627, 0.6780, 0.0593] / 1000)[..., None] ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def write_hdr(path, sdr, transfer, **settings):
    frame = yuv_frame(hdr_signal(sdr, transfer), 0.2627, 0.0593, bits=10)
    tags = {"color_trc": transfer, "color_primaries": "bt2020", "colorspace": "bt2020nc", "crf": "4"}
    return pv.write(path, "libx265", tags, frames=[frame], pix_fmt="yuv420p10le", **settings)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_all_eight_orientations(tmp_path, degrees, mirror):
    frames = [pv.paint(i, 64, 128) for i in range(3)]
    plain = pv.write(tmp_path / "plain.mp4", frames=frames)
    turned = pv.write(tmp_path / "turned.mp4", frames=frames, rotation=(degrees, mirror))
    expected = np.rot90(vidsample.read_frames(plain, [1]), degrees // 90, axes=(1, 2))
    expected = expected[:, :, ::-1] if mirror else expected

    info = vidsample.probe(turned)
    assert (info.height, info.width) == expected.shape[1:3]
    assert np.array_equal(vidsample.read_frames(turned, [1]), expected)
    assert vidsample.read_frames(turned, [1], (10, 30)).shape == (1, 10, 30, 3)
    part = expected[:, info.height // 4 :, info.width // 8 : info.width // 2]
    assert pv.difference(vidsample.read_frames(turned, [1], region=(0.125, 0.25, 0.5, 1)), part) < 0.5
    if mirror:
        with pytest.raises(vidsample.VideoError, match="ignores mirroring"):
            vidsample.read_frames(turned, [1], decoder="decord")
    elif find_spec("decord"):
        assert pv.difference(vidsample.read_frames(turned, [1], decoder="decord"), expected) < 1


def test_other_angles_are_refused(tmp_path):
    with pytest.raises(vidsample.VideoError, match="only right angles"):
        vidsample.probe(pv.write(tmp_path / "a.mp4", frames=1, rotation=(30, False)))


@pytest.mark.parametrize(("degrees", "shape"), [(0, (48, 96)), (90, (96, 48))])
def test_wide_pixels_are_stretched_before_turning(tmp_path, degrees, shape):
    path = pv.write(
        tmp_path / "a.mp4", frames=1, rotation=(degrees, False), sample_aspect_ratio=Fraction(3, 2)
    )
    assert vidsample.read_frames(path, [0]).shape == (1, *shape, 3)


def test_odd_sizes(tmp_path):
    picture = pv.paint(9, 49, 67)
    path = pv.write(tmp_path / "a.webm", "libvpx-vp9", {"lossless": "1"}, frames=[picture])
    assert pv.difference(vidsample.read_frames(path, [0])[0], picture) < 3


def test_palettes_survive_repeated_reads(tmp_path):
    palette = np.insert(np.resize(COLOURS, (256, 3)), 0, 255, axis=1).astype(np.uint8)
    frames = [av.VideoFrame.from_ndarray((np.full((8, 8), i, np.uint8), palette), "pal8") for i in range(3)]
    with vidsample.Video(pv.write(tmp_path / "a.avi", "rawvideo", frames=frames, pix_fmt="pal8")) as video:
        assert [video.read_frames([i])[0, 0, 0].tolist() for i in (2, 0)] == COLOURS[[2, 0]].tolist()


@pytest.mark.parametrize("size", [None, (16, 48)])
@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize(
    ("matrix", "kr", "kb"),
    [("smpte170m", 0.299, 0.114), ("bt709", 0.2126, 0.0722), ("bt2020nc", 0.2627, 0.0593)],
)
@pytest.mark.parametrize(("codec", "options"), [("libx264", LOSSLESS), ("libvpx-vp9", {"lossless": "1"})])
def test_colour_matrix_and_range(tmp_path, codec, options, matrix, kr, kb, levels, size):
    frame = yuv_frame(BARS, kr, kb, full_range=levels == "pc")
    tags = {"colorspace": matrix, "color_range": levels}
    path = pv.write(tmp_path / "a.mkv", codec, options | tags, frames=[frame])
    assert np.abs(bar_colours(vidsample.read_frames(path, [0], size)[0]) - COLOURS).max() <= 3


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_a_portrait_hdr_clip_looks_like_its_sdr_copy(tmp_path, transfer):
    path = write_hdr(tmp_path / "a.mov", BARS, transfer, rotation=(270, False))
    pixels = vidsample.read_frames(path, [0])[0]
    assert np.abs(bar_colours(np.rot90(pixels)) - COLOURS).max() <= 5
    with pytest.raises(vidsample.VideoError, match="HDR"):
        vidsample.read_frames(path, [0], decoder="decord")


def test_highlights_above_white_stay_apart(tmp_path):
    greys = np.broadcast_to(np.repeat([0.8, 0.9, 1.0, 1.2, 1.5, 4.0], 16)[:, None], BARS.shape)
    levels = bar_colours(vidsample.read_frames(write_hdr(tmp_path / "a.mp4", greys, "smpte2084"), [0])[0])
    assert (np.diff(levels[:, 0]) > 0).all()
    assert levels[2, 0] > 235


def test_shrinking_is_antialiased(tmp_path):
    stripes = np.broadcast_to((np.arange(250) % 2 * 255).astype(np.uint8)[:, None], (64, 250, 3)).copy()
    path = pv.write(tmp_path / "a.mp4", options=LOSSLESS, frames=[stripes])
    assert np.abs(vidsample.read_frames(path, [0], (8, 32))[:, :, 1:-1] - 127.5).max() < 5


@pytest.mark.parametrize(("degrees", "inside"), [(0, np.s_[:, 4:28, :]), (90, np.s_[:, :, 4:28])])
def test_padding_centres_the_whole_picture_between_black_bars(tmp_path, degrees, inside):
    path = pv.write(tmp_path / "a.mp4", frames=3, rotation=(degrees, False))
    expected = np.zeros((2, 32, 32, 3), np.uint8)
    expected[inside] = vidsample.read_frames(path, [2, 1], expected[inside].shape[1:3])
    assert np.array_equal(vidsample.read_frames(path, [2, 1], (32, 32), fit="pad"), expected)


@pytest.mark.parametrize(
    ("degrees", "short_side", "middle"),
    [(0, (24, 32), np.s_[:, :, 4:28]), (90, (32, 24), np.s_[:, 4:28, :])],
)
def test_the_short_side_sets_the_scale(tmp_path, degrees, short_side, middle):
    path = pv.write(tmp_path / "a.mp4", frames=[pv.paint(85)], rotation=(degrees, False))
    whole = vidsample.read_frames(path, [0], short_side)
    assert np.array_equal(vidsample.read_frames(path, [0], 24), whole)
    assert pv.difference(vidsample.read_frames(path, [0], (24, 24), fit="crop"), whole[middle]) < 2


def test_a_region_has_its_own_proportions(tmp_path):
    path, left_quarter = pv.write(tmp_path / "a.mp4", frames=[pv.paint(1)]), (0, 0, 0.25, 1)
    (whole,) = vidsample.read_frames(path, [0])
    (padded,) = vidsample.read_frames(path, [0], (48, 48), fit="pad", region=left_quarter)
    (cropped,) = vidsample.read_frames(path, [0], (16, 16), fit="crop", region=left_quarter)
    assert pv.difference(padded, np.pad(whole[:, :16], [(0, 0), (16, 16), (0, 0)])) < 0.5
    assert pv.difference(cropped, whole[16:32, :16]) < 0.5


@pytest.mark.parametrize(("name", "codec"), [("a.mts", "libx264"), ("a.mpg", "mpeg2video")])
def test_shrinking_blends_the_fields_of_interlaced_video(tmp_path, name, codec):
    comb = np.zeros((96, 128, 3), np.uint8)
    comb[::2] = 250
    path = pv.write(tmp_path / name, codec, {"flags": "+ildct+ilme"}, frames=[comb] * 25)
    assert np.abs(vidsample.read_frames(path, [1], (24, 32))[0, 2:-2] - 125.0).max() < 8
    assert pv.difference(vidsample.read_frames(path, [1])[0], comb) < 8


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("degrees", [0, 90])
def test_the_containers_crop_is_applied_before_turning(tmp_path, suffix, degrees):
    path = pv.write(tmp_path / "a.mp4", frames=[pv.paint(85)], rotation=(degrees, False))
    stored = np.rot90(vidsample.read_frames(path, [0])[0], -degrees // 90)
    expected = np.rot90(stored[4:36, 16:56], degrees // 90)
    path = pv.remux(pv.add_clean_aperture(path, 40, 32, 4, -4), tmp_path / f"cropped{suffix}")
    assert pv.difference(vidsample.read_frames(path, [0])[0], expected) < 0.5
    with path.open("rb") as file:
        lower_half = vidsample.read_frames(file, [0], region=(0, 0.5, 1, 1))[0]
    assert pv.difference(lower_half, expected[len(expected) // 2 :]) < 0.5
    with pytest.raises(vidsample.VideoError, match="ignores the crop"):
        vidsample.read_frames(path, [0], decoder="decord")


@pytest.mark.parametrize("aperture", [(80, 48, 0, 0), (0, 0, 0, 0), (40, 32, 30, 0)])
def test_a_crop_that_does_not_fit_is_ignored(tmp_path, aperture):
    path = pv.add_clean_aperture(pv.write(tmp_path / "a.mp4", frames=1), *aperture)
    assert vidsample.read_frames(path, [0]).shape == (1, 48, 64, 3)


@pytest.mark.parametrize(("levels", "black", "span"), [("tv", 16, 219), ("pc", 0, 255)])
def test_ycgco(tmp_path, levels, black, span):
    red, green, blue = np.moveaxis(black + span * BARS, -1, 0)  # ITU-T H.273, 8.3
    planes = [green / 2 + (red + blue) / 4, 128 + green / 2 - (red + blue) / 4, 128 + (red - blue) / 2]
    frame = av.VideoFrame.from_ndarray(np.rint(planes).astype(np.uint8), "yuv444p")
    tags = LOSSLESS | {"colorspace": "ycgco", "color_range": levels}
    path = pv.write(tmp_path / "a.mp4", options=tags, frames=[frame], pix_fmt="yuv444p")
    (((whole,), (small,)),) = vidsample.read_clips(
        [vidsample.Clip(path)], [vidsample.View(vidsample.TSN(1), size) for size in (None, (16, 48))]
    )
    assert np.abs(np.stack([bar_colours(whole), bar_colours(small)]) - COLOURS).max() <= 2


@pytest.mark.parametrize("matrix", range(15))
def test_every_colour_matrix_gives_frames_or_is_named(tmp_path, matrix):
    grey = yuv_frame(np.full((16, 16, 3), 0.5), 0.299, 0.114)
    path = pv.write(tmp_path / "a.mp4", options={"colorspace": str(matrix)}, frames=[grey])
    if matrix > 10:
        with pytest.raises(vidsample.VideoError, match=r"colour matrix, (SMPTE 2085|chroma-derived|ICtCp),"):
            vidsample.probe(path)
    else:
        assert np.abs(vidsample.read_frames(path, [0], (8, 8)) - 127.5).max() < 3
