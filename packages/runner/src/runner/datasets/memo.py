"""Small facts about files, such as their digests and lengths, remembered in the cache between runs.

A file for each would take a disk block for 50 bytes, so the facts are lines in a few shared files. Lines
are only ever appended, and each has a checksum: damage, or two machines writing at once, costs a line.
"""

import json
import zlib
from collections.abc import Iterable
from typing import Any

from runner.datasets.clips import grouped
from runner.files.cache import SUFFIX, Cache, cache_is_optional, count_written, read_and_touch

_SHARDS = 64
_SHARD_BYTES = 2**21  # a shard that outgrows this starts afresh: at some two million facts in all


def recall(keys: Iterable[str]) -> dict[str, Any]:
    """The values that are remembered for any of these keys."""
    found, folder = {}, Cache("memo").folder
    for shard, wanted in grouped(keys, _shard).items():
        lines = read_and_touch(folder / f"{shard}{SUFFIX}").decode(errors="replace").split("\n")
        stored = dict(line.partition("\t")[::2] for line in lines)
        for key in stored.keys() & wanted:
            value, _, checksum = stored[key].partition("\t")
            if checksum == _checksum(key, value):
                found[key] = value
    return dict(zip(found, json.loads(f"[{','.join(found.values())}]"), strict=True))


def remember(key: str, value: Any) -> None:
    """Stores a JSON value under `key`, which is a digest or other text without tabs or line breaks."""
    text = json.dumps(value)
    line = f"\n{key}\t{text}\t{_checksum(key, text)}".encode()  # it starts a line even after a torn one
    file = Cache("memo").folder / f"{_shard(key)}{SUFFIX}"
    with cache_is_optional():
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as stream:
            if stream.tell() > _SHARD_BYTES:
                stream.truncate(0)
            stream.write(line)
        count_written(len(line))


def _shard(key: str) -> int:
    return zlib.crc32(key.encode()) % _SHARDS


def _checksum(key: str, value: str) -> str:
    return f"{zlib.crc32(f'{key}{value}'.encode()):x}"
