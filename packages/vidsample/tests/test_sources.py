"""Sources other than a video file's path, and telling videos from other files."""

import io
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import painted_videos as pv
import vidsample
from vidsample import FrameSkip, Video, VideoError, VideoInfo

FRAMES = np.stack([pv.paint(index) for index in range(12)])


def write_folder(folder, frames=FRAMES, suffix=".png"):
    folder.mkdir()
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"img_{index}{suffix}")
    return folder


def write_stack(path, frames=FRAMES):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest)
    return path


@pytest.mark.parametrize(
    "make", [write_folder, lambda path: write_stack(path.with_suffix(".tif")), lambda _: FRAMES]
)
def test_images_and_arrays_are_videos_of_30_frames_a_second(tmp_path, make):
    source = make(tmp_path / "clip")
    assert vidsample.probe(source) == VideoInfo(12, 64, 48, 30)
    assert np.array_equal(vidsample.read_frames(source, [11, 2, 2]), FRAMES[[11, 2, 2]])
    assert np.array_equal(vidsample.read_frames(source, [3], region=(0.5, 0.25, 1, 1)), FRAMES[3:4, 12:, 32:])
    assert pv.painted_indices(vidsample.read_clip(source, FrameSkip(3), (24, 40), start=0.2)) == [6, 8, 10]
    assert Video(source, fps=4).between(1, 2) == range(4, 8)


@pytest.mark.parametrize("suffix", [".JPG", ".bmp", ".webp", ".tiff"])
def test_a_folder_holds_its_frames_in_the_order_of_their_numbers(tmp_path, suffix):
    folder = write_folder(tmp_path / "clip", suffix=suffix)
    for stray in ("._img_0.png", "flow_x_1.jpg", "notes.txt", "cover.jpg"):
        (folder / stray).touch()
    (folder / "more.png").mkdir()
    assert pv.painted_indices(vidsample.read_frames(folder, range(12))) == list(range(12))
    assert len(vidsample.frame_files(folder)) == 12


@pytest.mark.parametrize(
    ("suffix", "dtype", "white"),
    [(".png", "<u2", 65535), (".tif", "<u2", 65535), (".tif", ">u2", 65535), (".tif", "f4", 1)],
)
def test_deep_grey_frames_are_scaled_to_8_bits(tmp_path, suffix, dtype, white):
    frames = [np.full((8, 8), level / 255 * white).astype(dtype) for level in (0, 51, 146, 255)]
    clip = vidsample.read_frames(write_folder(tmp_path / "clip", frames, suffix), range(4))
    assert clip.mean(axis=(1, 2, 3)).tolist() == [0, 51, 146, 255]


def test_frames_without_numbers_are_sorted_by_name(tmp_path):
    for name in ("b.png", "a.png", "c1.png"):
        (tmp_path / name).touch()
    assert [file.name for file in vidsample.frame_files(tmp_path)] == ["a.png", "b.png", "c1.png"]


def test_photos_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise
    Image.fromarray(FRAMES[5]).save(tmp_path / "1.png", exif=exif)
    assert np.array_equal(vidsample.read_frames(tmp_path, [0])[0], np.rot90(FRAMES[5], -1))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("text"), "img_99.tif is not an image"),
        (write_stack, "img_99.tif holds several frames"),
        (
            lambda path: Image.new("F", (8, 8), 300).save(path),
            "img_99.tif: its grey levels must be from 0 to 1",
        ),
        pytest.param(
            getattr(os, "mkfifo", None),
            "img_99.tif is missing, or not a regular",
            marks=pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes"),
        ),
    ],
)
def test_a_bad_frame_is_named(tmp_path, make, cause):
    folder = write_folder(tmp_path / "clip")
    make(folder / "img_99.tif")
    with pytest.raises(VideoError, match=f"clip: {cause}"):
        Video(folder).verify()


@pytest.mark.parametrize("frames", [FRAMES / 255, FRAMES[0], FRAMES.transpose(0, 3, 1, 2), FRAMES[:0], None])
def test_other_arrays_are_refused(frames):
    with pytest.raises(ValueError, match=r"uint8 RGB frames of shape \(T, H, W, 3\); got"):
        Video(frames)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_a_file_object_reads_like_its_file_and_stays_open(tmp_path, name):
    path = pv.write(tmp_path / name)
    expected = vidsample.read_frames(path, [30, 2])
    with path.open("rb") as file:
        download = SimpleNamespace(read=io.BytesIO(file.read()).read)
        for source in (file, file, download):
            assert np.array_equal(vidsample.read_frames(source, [30, 2]), expected)
    with path.open() as text, pytest.raises(ValueError, match='mode "rb"'):
        Video(text)
    with pytest.raises(VideoError, match="<file object>: not a video"):
        Video(io.BytesIO(b"no video here"))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_to_be_unpacked(tmp_path, kind):
    pv.write(write_folder(tmp_path / "clip", suffix=".jpg") / "a.ts")
    archive = shutil.make_archive(tmp_path / "frames", kind, tmp_path / "clip")
    assert not vidsample.is_video(archive)
    with pytest.raises(VideoError, match="an archive, not a video; unpack it"):
        Video(archive)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["pipe", "pipe.mp4", "pipe.tif"])
def test_a_named_pipe_is_refused_at_once(tmp_path, name):
    os.mkfifo(tmp_path / name)
    assert vidsample.is_video(tmp_path / name) == (name == "pipe.mp4")
    with pytest.raises(VideoError, match="not a regular file"):
        Video(tmp_path / name)


def test_videos_are_told_by_their_content_unless_the_suffix_is_a_usual_one(tmp_path):
    pv.write(tmp_path / "a.h264").rename(tmp_path / "camera.264")
    pv.write(tmp_path / "a.mp4").rename(tmp_path / "download")
    shutil.copy(tmp_path / "download", tmp_path / "photo.HEIC")
    write_stack(tmp_path / "stack.TIF")
    for still in ("cover.jpg", "cover.tif", "cover.png"):
        Image.fromarray(FRAMES[0]).save(tmp_path / still)
    shutil.copy(tmp_path / "cover.jpg", tmp_path / "preview.thm")
    for text in ("damaged.MP4", "notes.txt", "notes.264", "notes.tif", "Thumbs.db"):
        (tmp_path / text).write_text("no video here\n" * 200)
    np.save(tmp_path / "features.npy", np.random.default_rng(0).random(50_000))
    pv.write(tmp_path / "a.mjpeg", "mjpeg", pix_fmt="yuvj420p")
    (tmp_path / "folder.mp4").mkdir()
    videos = {path.name for path in tmp_path.iterdir() if vidsample.is_video(path)}
    assert videos == {"a.mjpeg", "camera.264", "download", "stack.TIF", "damaged.MP4"}
    with pytest.raises(VideoError, match="a still image"):
        Video(tmp_path / "cover.jpg")


def test_describing_a_read_loads_no_decoder():
    code = (
        "import sys, vidsample as v; v.View(v.TSN()), v.VideoError, v.VideoInfo, v.is_video('a.mp4'); "
        "assert not {'av', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_files_bytes_are_a_source(tmp_path):
    data = pv.write(tmp_path / "a.mp4").read_bytes()
    assert pv.painted_indices(vidsample.read_frames(data, [7, 30])) == [7, 30]
    with pytest.raises(vidsample.VideoError, match="<bytes>: not a video file"):
        vidsample.probe(data[:200])


def test_an_error_survives_a_data_loader(tmp_path):
    torch = pytest.importorskip("torch")
    loader = torch.utils.data.DataLoader(
        [tmp_path / "gone.mp4"], batch_size=None, collate_fn=vidsample.probe, num_workers=1
    )
    with pytest.raises(vidsample.VideoError, match=r"gone\.mp4: No such file"):
        list(loader)
