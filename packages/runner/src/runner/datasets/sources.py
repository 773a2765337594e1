"""Which recording a clip comes from, and which clips must therefore stay on one side of a split."""

import re
from collections.abc import Callable, Sequence

from runner.datasets.clips import Clip
from runner.terminal import valid_text

KINETICS_CUT = re.compile(r"([\w-]{11})_(\d{6})_(\d{6})(?!\d)")  # a YouTube id, a start and an end
_UCF101 = re.compile(r"v_\w+_(g\d+)_c\d+(?!\d)")
_HMDB51_TAGS = re.compile(r"_[fhlu]_(cm|nm)_np\d+_")  # body part in view, camera motion, number of people


def recognised_source(clip: Clip) -> str | None:
    """The recording that the name of a UCF101, HMDB51 or Kinetics clip tells, or None."""
    name = valid_text(clip.path.name)
    if match := _UCF101.match(name):
        return f"{clip.label}/{match[1]}"  # groups are numbered within each class
    if (match := _HMDB51_TAGS.search(name)) and name.endswith(f"_{clip.label}", 1, match.start()):
        return name[: match.start() - len(clip.label) - 1]
    if (match := KINETICS_CUT.match(name)) and int(match[3]) - int(match[2]) == 10:  # not a date and a time
        return match[1]
    return None


def source_units(clips: Sequence[Clip]) -> Callable[[Clip], str]:
    """A function that names what a clip must stay with: its source, joined with any that shares a file."""
    first: dict[str, str] = {}
    links = {(first[c.digest], c.group) for c in clips if first.setdefault(c.digest, c.group) != c.group}
    if not links:
        return lambda clip: clip.group
    from scipy.cluster.hierarchy import DisjointSet  # takes 0.2 s, and most datasets have no links

    sets = DisjointSet(group for link in links for group in link)
    for link in links:
        sets.merge(*link)
    # A unit is named after a source, where it has one, and not after a file's digest.
    names = {group: min(unit - first.keys() or unit) for unit in sets.subsets() for group in unit}
    return lambda clip: names.get(clip.group, clip.group)
