"""What DVC has recorded of a project: its lock file and its cache. Importing DVC to ask takes a second."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runner.files.ledger import contents


def md5(file: Path) -> str:
    """DVC's hash of a file; empty for a broken link or a named pipe."""
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def combined_md5(place: Path, hashes: Mapping[Path, str]) -> str:
    """DVC's hash of the file or folder `place`, if it held just these files."""
    if place in hashes:
        return hashes[place]
    listed = sorted((file.relative_to(place).as_posix(), found) for file, found in hashes.items())
    listing = json.dumps([{"md5": found, "relpath": name} for name, found in listed])
    return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + ".dir"


def is_cached(file_md5: str) -> bool:
    """Whether DVC's cache holds a file of this hash, so that deleting that file would lose nothing."""
    return Path(".dvc/cache/files/md5", file_md5[:2], file_md5[2:]).is_file()


def locked_output(place: Path) -> dict[str, Any]:
    """The entry in dvc.lock of the output `place`: its `md5` and, for a folder, `nfiles`. It may be empty."""
    outs = (out for stage in _locked_stages().values() for out in stage.get("outs", ()))
    return next((out for out in outs if out["path"] == place.as_posix()), {})


def is_forced(stage: str) -> bool:
    """Whether DVC runs `stage` though all is as dvc.lock says, which only `--force` makes it do."""
    if not (locked := _locked_stages().get(stage)):
        return False
    # An output that doesn't persist has been deleted by now, whatever the reason for the run.
    entries = locked["deps"] + (locked["outs"] if b"persist: true" in Path("dvc.yaml").read_bytes() else [])
    for entry in sorted(entries, key=lambda entry: entry.get("size", 0)):
        place = Path(entry["path"])
        if combined_md5(place, {file: md5(file) for file in contents(place)}) != entry.get("md5"):
            return False
    return True


def _locked_stages() -> dict[str, Any]:
    from ruamel.yaml import YAML, YAMLError

    try:
        return dict(YAML(typ="safe").load(Path("dvc.lock"))["stages"])
    except (OSError, YAMLError, TypeError, KeyError):
        return {}
