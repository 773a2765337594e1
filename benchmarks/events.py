"""How well events are found: in `overhead`'s test recordings, and in splices of people that weren't taught.

    python benchmarks/events.py DATA [MODEL]

The first tables come from ready-made features of the windows. The last embeds about 500 clips with MODEL.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from measuring import data_folder, print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tuning"))

# isort: split
import numpy as np
from event_constants import Marks, ReadyMade, habits, read_marks

import runner
from fewshot.events.decoding import Event
from fewshot.events.scores import Score, score_events
from plain_events import find_plainly
from splices import clips_of, splice

TAUGHT, UNSEEN = ("daria", "denis", "eli", "ido", "ira", "lena"), ("lyova", "moshe", "shahar")
DRAWS, CORRECTED = 200, 10


def overhead_score(found: Marks, truth: Marks, only: Sequence[str] | None = None) -> Score:
    """Over labelled time, without `active`, which isn't taught."""
    marks = {video: [event[:3] for event in own] for video, own in found.items()}
    return score_events(marks, truth, unmarked="skip", ignore=["active"], only=only).overall


def corrected(found: dict[str, list[Event]], truth: Marks, chosen: Sequence[tuple[str, Event]]) -> Marks:
    """Each chosen event becomes the true one that it overlaps most, or goes if that is found already."""
    fixed: Marks = {video: [e[:3] for e in own if (video, e) not in chosen] for video, own in found.items()}
    for video, event in chosen:
        start, end, label = max(
            truth[video], key=lambda mark: min(mark[1], event.end) - max(mark[0], event.start)
        )
        is_found = any(a < end and b > start and own == label for a, b, own in fixed[video])
        if start < event.end and end > event.start and not is_found:
            others = [(a, min(b, start), own) for a, b, own in fixed[video] if a < start]
            others += [(max(a, end), b, own) for a, b, own in fixed[video] if b > end]
            fixed[video] = [*others, (start, end, label)]
    return fixed


def corrections(found: dict[str, list[Event]], truth: Marks) -> Iterator[list[str]]:
    events = sorted(
        ((video, e) for video, own in found.items() for e in own), key=lambda one: one[1].probability
    )
    rng = np.random.default_rng(0)
    draws = ([events[n] for n in rng.choice(len(events), CORRECTED, replace=False)] for _ in range(DRAWS))
    random = np.array([overhead_score(corrected(found, truth, draw), truth).f1 for draw in draws])
    least = overhead_score(corrected(found, truth, events[:CORRECTED]), truth).f1
    yield ["none", f"{overhead_score(found, truth).f1:.1f}"]
    yield [f"{CORRECTED} at random, {DRAWS} draws", f"{random.mean():.1f} ± {random.std():.1f}"]
    yield [f"the {CORRECTED} least certain", f"{least:.1f}, above {(least > random).mean():.0%} of the draws"]


def overhead(data: Path) -> None:
    taught, truth = read_marks(data / "overhead/teach.csv"), read_marks(data / "overhead/test.csv")
    default, best = (
        ReadyMade(data / "features/only-to-report/overhead", size) for size in ("16x128", "16x256")
    )
    methods = {
        "`default`": default.find,
        "the baseline on `default`": partial(find_plainly, default),
        "`best`": best.find,
    }
    rows = []
    for habit, (marks, only) in habits(taught).items():
        scores = (overhead_score(find(marks, truth), truth, only) for find in methods.values())
        rows.append([habit, *(f"{score.frame_accuracy:.1f} / {score.f1:.1f}" for score in scores)])
    print_table(["marked", *methods], rows)
    print_table(["corrected", "F1"], corrections(default.find(taught, truth), truth))


def splices(data: Path, model: str, scratch: Path) -> Iterator[list[str]]:
    """Each action in turn is left out of the teaching. An event of it that gets a taught label is false."""
    marks = splice(clips_of(data, UNSEEN), video := scratch / "splice.mp4")
    for untaught in ("none", *sorted({label for *_, label in marks})):
        for clip in clips_of(data, TAUGHT):
            if clip.parent.name != untaught:
                (folder := scratch / untaught / clip.parent.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(clip, folder)
        segments = runner.timeline(runner.Recognizer(scratch / untaught, model), video)
        found = [(s.start, s.end, s.label) for s in segments if s.label != "unknown"]
        known = [mark for mark in marks if mark[2] != untaught]
        score = score_events({"": found}, {"": known}, overlap=0.5, unmarked="background").overall
        strange = [mark for mark in marks if mark[2] == untaught]
        named = sum(
            any(min(b, end) - max(a, start) > (end - start) / 2 for a, b, _ in found)
            for start, end, _ in strange
        )
        yield [untaught, f"{score.f1:.1f}", f"{named} of {len(strange)}"]


if __name__ == "__main__":
    overhead(data_folder())
    with tempfile.TemporaryDirectory() as temporary:
        rows = splices(data_folder(), sys.argv[2] if sys.argv[2:] else "default", Path(temporary))
        print_table(["untaught", "F1 at 0.5", "its events with a taught label"], rows)
