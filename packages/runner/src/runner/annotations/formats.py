"""Reading any format of annotations, as its suffix or its columns show it to be."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from runner.annotations.boris import find_boris, read_boris
from runner.annotations.label_studio import read_label_studio
from runner.annotations.locating import name_parts
from runner.annotations.ranges import Annotations
from runner.annotations.spreadsheet import read_csv
from runner.annotations.times import check_fps
from runner.errors import UserError

_UNREAD = {
    ".boris": "is a BORIS project; export its events, under Observations > Export events, as CSV or TSV",
    ".vtt": "is a subtitle file, which names no video; WebVTT can be written, but not read",
}


def is_export(path: Path) -> bool:
    """Whether a file comes from BORIS, ELAN or Label Studio, and is not a plain table."""
    return path.suffix.lower() in (".eaf", ".json", *_UNREAD) or find_boris(path) is not None


def read_ranges(
    path: str | Path,
    *,
    fps: float | None = None,
    tiers: str | Sequence[str] | None = None,
    lengths: Mapping[str, float] | None = None,
    folders: Sequence[Path] = (),
    extra: Sequence[str] = (),
) -> Annotations:
    """Read a CSV of ranges, or an export of BORIS, ELAN (.eaf) or Label Studio (.json).

    Args:
        fps: the frame rate, for a file that counts frames.
        tiers: ELAN's tiers, BORIS's subjects or observations, or Label Studio's sets of labels.
            `*` is a wildcard.
        lengths: videos' lengths in seconds, for a BORIS export that needs them and lacks them.
        folders: where the videos are, if not beside the file.
        extra: other columns of a CSV, to keep in each range's `extra`.

    Raises `UserError` for what can't be read or known. Whatever is left unused is in the result's `notes`.
    """
    path, tiers = Path(path), [tiers] if isinstance(tiers, str) else list(tiers or ())
    check_fps(fps)
    suffix, lengths = path.suffix.lower(), lengths or {}
    if suffix in _UNREAD:
        raise UserError(f"{path} {_UNREAD[suffix]}")
    idle: dict[str, object] = {"--length": lengths}
    if suffix == ".json":
        read = read_label_studio(path, fps, tiers)
    elif suffix == ".eaf":
        from runner.annotations.elan import read_elan

        read, idle["--fps"] = read_elan(path, tiers, folders), fps
    elif table := find_boris(path):
        read = read_boris(table, tiers, lengths, folders)
        known = {name for video in read.videos for name in (video, name_parts(video)[-1])}
        idle = {"--fps": fps} | {f"--length {name}": name not in known for name in lengths}
    else:
        read, idle["--tier"] = read_csv(path, fps, extra), tiers
    unused = [
        f"{path}: {option} is not used, since it doesn't apply" for option, given in idle.items() if given
    ]
    return replace(read, notes=read.notes + unused)
