"""Whether the frame on screen is the one at the stated time, for each awkward video, in both browsers.

    python benchmarks/browser_frames.py DATA | --quick

Each frame of DATA/awkward shows its own index as a grid. The app is stopped at a few times of each video, and
the grid in a screenshot is compared with that of the frame which vidsample reads at the time on the clock.
"""

import tempfile
from pathlib import Path

from measuring import QUICK, data_folder, print_table

# isort: split
import numpy as np

import browsers
import painted_videos
import vidsample
from app_clients import running
from review_pages import page_in
from runner.review.watcher import VideoWatcher

COLUMNS = 8  # of the grid, which has half as many rows
SHARES = (0.0, 0.37, 0.83, 1.0)  # of a video's length; from each, the app also steps a frame back


def cells(pixels: np.ndarray) -> np.ndarray:
    """The brightness in the middle of each cell of the grid. It is read both ways, for rotated videos."""
    middles = [(2 * np.arange(COLUMNS) + 1) / (2 * COLUMNS) * side for side in pixels.shape[:2]]
    return pixels[np.ix_(*(one.astype(int) for one in middles))].mean(axis=2)


def is_same_frame(shown: np.ndarray, wanted: np.ndarray) -> bool:
    """Whether the cells that should be black or white are. The others hold texture."""
    ours, theirs = cells(wanted), cells(shown)
    clear = (ours < 40) | (ours > 215)
    return bool(clear.sum() >= ours.size / 3 and ((ours > 128) == (theirs > 128))[clear].all())


def check(page, number: int, path: Path) -> str:
    """How many of the times tried show the right frame, or what the page says instead."""
    page.run(f"editor.openVideo({number})")
    if page.text("#trouble"):
        return "shown as unreadable"
    right = []
    with vidsample.Video(path) as video:
        for share in SHARES:
            page.go(round(share * video.info.duration, 3))
            for key in ("", "ArrowLeft"):
                page.press(key)
                minutes, seconds = map(float, page.text("#clock").split(":"))
                time = min(60 * minutes + seconds, video.info.duration - 1e-4)
                wanted = video.read_clip(vidsample.FrameSkip(1), start=time)[0]
                shown, frame = page.picture(), video.between(time)[0]
                beside = [one for one in (frame - 1, frame + 1) if 0 <= one < video.info.num_frames]
                is_beside = beside and any(is_same_frame(shown, one) for one in video.read_frames(beside))
                right.append(is_same_frame(shown, wanted) and not is_beside)
    return f"{sum(right)} of {len(right)}"


def main(folder: Path, scratch: Path) -> None:
    VideoWatcher.watch_all = lambda self: None  # no model is needed
    paths = sorted(path for path in folder.iterdir() if path.suffix != ".tsv")
    with running(*paths, project=scratch / "project") as client:
        client.until_ready()
        columns = []
        for name in (names := browsers.for_benchmarks(QUICK)):
            with browsers.launched(name) as browser, page_in(browser) as page:
                page.open(client.app.address)
                columns.append([check(page, number, path) for number, path in enumerate(paths)])
        media = [entry.media for entry in client.app.workspace.library.entries]
    played = [
        "-" if not one else "as it is" if one.file == path else "a copy"
        for one, path in zip(media, paths, strict=True)
    ]
    print(f"{len(paths)} videos, each at {2 * len(SHARES)} times")
    print_table(
        ["file", "played", *names],
        zip((path.name for path in paths), played, *columns, strict=True),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if QUICK:
            (videos := Path(temporary, "videos")).mkdir()
            painted_videos.write(videos / "mpeg4.avi", "mpeg4")
        main(videos if QUICK else data_folder() / "awkward", Path(temporary))
