"""The built-in backbones, as plain data: reading them needs no torch."""

import re
from typing import Any, NamedTuple

DINOV2_SMALL, DINOV2_BASE = (f"timm/vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base"))
VJEPA2 = "facebook/vjepa2-vitl-fpc16-256-ssv2"
SIGLIP2 = "google/siglip2-base-patch16-224"


class Published(NamedTuple):
    """A repository's weights at one commit."""

    revision: str
    megabytes: int


PINNED = {
    "timm/resnet50.tv_in1k": Published("78f3ecfdb38e06d9b8397f662e7ab8fee96026fa", 102),
    DINOV2_SMALL: Published("4610ca143709d58a633b6397a74412c2c3842454", 88),
    DINOV2_BASE: Published("4685c99dabffe5affac90bd99dbffd25801ae58d", 346),
    VJEPA2: Published("4aa02df83918538fc21cfaf576382fa20e489a80", 1502),
    SIGLIP2: Published("75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", 1535),
}

INT8_SAFE = (DINOV2_SMALL, DINOV2_BASE, VJEPA2, SIGLIP2)  # measured to lose no accuracy in int8

_PAIRS = {"sampling": "pairs", "frames": 32, "size": 224}

# The parts of each, as arguments of `load_backbone`. Frames are squashed, so an upright person stays whole.
PRESETS: dict[str, list[dict[str, Any]]] = {
    "fast": [{"name": DINOV2_SMALL, **_PAIRS, "motion_frames": 4}],
    "default": [
        {"name": DINOV2_BASE, **_PAIRS, "motion_frames": 8},
        {"name": f"hf/{VJEPA2}", "frames": 16, "size": 128},
    ],
    "best": [
        {"name": DINOV2_BASE, **_PAIRS, "motion_frames": 8},
        {"name": f"hf/{VJEPA2}", "frames": 16, "size": 256},
    ],
}

# How the names of repositories, and of datasets' folders, spell the action benchmarks.
_BENCHMARKS = {
    "Something-Something": r"ssv[12]|s(ome)?th(ing)?[-_ ]?s(ome)?th|smth",
    "Kinetics": r"kinetics|(?<![a-z])k[1467][01]0(?!\d)",
    "UCF101": r"ucf",
    "HMDB51": r"hmdb",
    "Diving48": r"diving[-_ ]?48",
}


def benchmarks_in(name: str) -> list[str]:
    """The action benchmarks that a name mentions. A model's name mentions those whose labels it learned."""
    return [benchmark for benchmark, spelling in _BENCHMARKS.items() if re.search(spelling, name.lower())]
