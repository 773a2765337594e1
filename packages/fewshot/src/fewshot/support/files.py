"""A support set's two files: support.json for names and settings, support.safetensors for the numbers."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

FORMAT = 2  # format 1 is the same without names
RECORD, TENSORS = "support.json", "support.safetensors"


def write(folder: Path, record: dict[str, Any], groups: dict[str, Tensor | dict[str, Tensor]]) -> None:
    """Writes `record`, and `groups` that are each a tensor or a dict of tensors, into `folder`."""
    text = json.dumps({"format": FORMAT} | record, indent=1) + "\n"
    flat: dict[str, Tensor] = {}
    for name, group in groups.items():
        flat |= {f"{name}/{key}": x for key, x in group.items()} if isinstance(group, dict) else {name: group}
    folder.mkdir(parents=True, exist_ok=True)
    # The tensors are copied, since safetensors refuses those that share memory.
    scratch = folder / f"{TENSORS}.part"
    scratch.write_bytes(save({key: x.detach().to("cpu", copy=True).contiguous() for key, x in flat.items()}))
    scratch.replace(folder / TENSORS)
    (folder / RECORD).write_text(text, encoding="utf-8")


def read(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `write` was given, with tensors on the CPU. Raises ValueError, naming the file at fault."""
    path = folder / RECORD
    try:
        record = json.loads(path.read_bytes())
        if not isinstance(record, dict) or "format" not in record:
            raise ValueError("it has no format number")
        if record["format"] not in (1, FORMAT):
            raise ValueError(f"it has format {record['format']!r}, and this fewshot reads up to {FORMAT}")
        path = folder / TENSORS
        groups: dict[str, Any] = {}
        # Read whole, not mapped: Windows can't replace or delete a file while it is mapped.
        for key, tensor in sorted(load(path.read_bytes()).items()):
            name, nested, inner = key.partition("/")
            groups[name] = groups.get(name, {}) | {inner: tensor} if nested else tensor
    except (OSError, ValueError, SafetensorError) as error:
        raise ValueError(f"{path} can't be read as part of a support set: {error}") from error
    return record, groups
