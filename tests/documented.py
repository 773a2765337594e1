"""The examples in the docs, and the files that they speak of."""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "data/*.md", "docs/*.md", "packages/*/*.md")
    for page in ROOT.glob(pattern)
)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)


def lay_out_examples(videos):
    """Turns a folder of three classes into the docs' support/, new/, day2/, videos and CSV files."""
    support = videos.rename(videos.with_name("support"))
    shutil.copytree(support / "left", support.with_name("new"))
    for name in ("clip.mp4", "long.mp4"):
        shutil.copy(support / "right/00.mp4", support.with_name(name))
    support.with_name("day2").mkdir()
    shutil.copy(support / "left/01.mp4", support.with_name("day2") / "morning.mp4")
    for name, rows in {
        "teach.csv": [
            f"support/{label}/0{n}.mp4,0,1.9,{label}" for label in ("left", "right") for n in (0, 2)
        ],
        "corrected.csv": ["day2/morning.mp4,0,1.9,left"],
        "truth.csv": ["day2/morning.mp4,0,2,left"],
    }.items():
        support.with_name(name).write_text("\n".join(["path,start,end,label", *rows]))
