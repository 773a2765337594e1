"""Which recording a clip was cut from, where its name tells."""

import re

from runner.datasets.clips import Clip

_UCF101 = re.compile(r"v_\w+_(g\d+)_c\d+\b")
_HMDB51_TAGS = r"_[fhlu]_(cm|nm)_np\d+_"  # body part in view, camera motion, number of people


def recognised_source(clip: Clip) -> str | None:
    if match := _UCF101.match(clip.path.name):
        return f"{clip.label}/{match[1]}"  # groups are numbered within each class
    if match := re.match(rf"(.+)_{re.escape(clip.label)}{_HMDB51_TAGS}", clip.path.name):
        return match[1]
    return None
