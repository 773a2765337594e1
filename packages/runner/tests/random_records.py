"""Seeded records of recordings, for the tests of rules that must hold for any."""

import random
from dataclasses import replace

from runner.annotations import Event, Record, Unreadable, Watched

LABELS = ["walk", "sit down", "=é<b>", "time"]


def random_events(rng, *, guesses, video="a.mp4"):
    """On a grid of 0.1 s. Those of one label and subject neither touch nor overlap, and pecks are points."""
    events = []
    for subject in rng.choice([[""], ["m1", "m2"]]):
        for label in rng.sample([*LABELS, "peck"], rng.randrange(4)):
            edges = sorted(rng.sample(range(0, 3000, 2), 2 * rng.randint(1, 3)))
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                event = Event(video, start / 10, (start if label == "peck" else end) / 10, label, subject)
                if guesses:
                    event = replace(event, origin="model", probability=rng.randrange(100) / 100, model="fast")
                else:
                    event = replace(event, status=rng.choice(["", "", "accepted", "corrected", "added"]))
                events.append(event)
    return events


def random_record(seed, video="a.mp4"):
    """Marks or guesses for each label, with any mix of watched, deleted and unreadable time."""
    rng = random.Random(seed)
    marks = [
        replace(one, rater=rng.choice(["", "ann"])) for one in random_events(rng, guesses=False, video=video)
    ]
    marked = {one.label for one in marks}
    guesses = [one for one in random_events(rng, guesses=True, video=video) if one.label not in marked]
    spans = [sorted(rng.sample(range(300), 2)) for _ in range(3)]
    watched = [Watched(), Watched(*spans[0], rater="ann"), Watched(*spans[1], status="deleted", label="walk")]
    model = "fast" if guesses or rng.random() < 0.2 else ""
    return Record(
        video,
        [*marks, *guesses],
        [one for one in watched if rng.random() < 0.25],
        [Unreadable(*spans[2], "no frames")] if model and rng.random() < 0.3 else [],
        rng.choice([None, 300.0]),
        model,
        ["m3"] * (rng.random() < 0.1),
    )
