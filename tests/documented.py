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
    """Turns a folder of three classes into support/, new/, clip.mp4 and long.mp4 beside it."""
    support = videos.rename(videos.with_name("support"))
    shutil.copytree(support / "left", support.with_name("new"))
    for name in ("clip.mp4", "long.mp4"):
        shutil.copy(support / "right/00.mp4", support.with_name(name))
