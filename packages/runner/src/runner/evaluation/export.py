"""Every episode of a run and its outcome, as CSV."""

import csv
from pathlib import Path

from runner.datasets.clips import Clip
from runner.evaluation.episodic import EpisodicRun
from runner.files import as_text, atomic_output

_HEADER = ["model", "shot", "protocol", "episode", "role", "video", "label", "predicted"]


def export_episodes(run: EpisodicRun, path: Path, *, overwrite: bool = False) -> None:
    """Writes a row for each clip of each episode. A query's has the class that it was given.

    Where clips are time ranges, `video` is their file, and `start` and `end` follow, in seconds.
    """
    clips, model = run.embedded.clips, as_text(run.result.model)
    ranged = any(clip.start is not None or clip.end is not None for clip in clips)
    names = [(as_text(_file_name(clip)), as_text(clip.label)) for clip in clips]
    times = [(clip.start, clip.end) if ranged else () for clip in clips]
    with (
        atomic_output(path, overwrite=overwrite) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow([*_HEADER, "start", "end"] if ranged else _HEADER)
        for (shot, protocol), outcome in run.outcomes.items():
            classes = list(map(as_text, outcome.classes))
            for episode, support in enumerate(outcome.support):
                first = (model, shot, protocol, episode)
                writer.writerows((*first, "support", *names[n], "", *times[n]) for n in support.flat)
                asked = zip(outcome.query[episode].flat, outcome.predicted[episode].flat, strict=True)
                writer.writerows((*first, "query", *names[n], classes[c], *times[n]) for n, c in asked)


def _file_name(clip: Clip) -> str:
    """A range is named as "walk.mp4 [2-4 s]"."""
    return clip.name if clip.start is None else clip.name.rpartition(" [")[0]
