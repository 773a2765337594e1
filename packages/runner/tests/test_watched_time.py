"""The rule for unmarked time, and putting one record over another."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from random_records import random_events, random_record
from runner.annotations import (
    Event,
    Record,
    Unreadable,
    Watched,
    csv_text,
    overlay,
    parse_csv,
    read_ranges,
    split_time,
)
from runner.annotations.intervals import difference, total, union
from runner.annotations.scoring import score_records

SEEDS = range(60)


def mark(start, end, label="x", status="", subject=""):
    return Event("a.mp4", start, end, label, subject, status=status)


def guess(start, end, label="x", subject="", model="m"):
    return Event("a.mp4", start, end, label, subject, "model", probability=0.5, model=model)


def record(*things, **more):
    events, watched = ([one for one in things if isinstance(one, kind)] for kind in (Event, Watched))
    return Record("a.mp4", events, watched, **{"duration": 600.0} | more)


def spans(record):
    return [(one.start, one.end, one.label + "?" * one.is_guess) for one in record.events]


@pytest.mark.parametrize("first", [1, 21])
def test_touching_marks_vouch_for_a_margin_wherever_they_lie(first):
    split = split_time(record(*(mark(first + n, first + n + 5) for n in range(0, 30, 5)), duration=120))
    assert (split.action, split.background) == ([(first, first + 30)], [(0, first), (first + 30, first + 60)])
    assert split.seconds == (30, first + 30, 60 - first)


def test_reviewed_events_vouch_only_for_their_own_time():
    reviewed = record(
        mark(10, 15, status="accepted"), Watched(20, 24, status="deleted"), mark(570, 575, status="added")
    )
    assert split_time(reviewed).background == [(20, 24)]


def test_what_a_file_says_was_watched_replaces_the_margin():
    assert split_time(record(mark(100, 105), Watched(90, 110))).background == [(90, 100), (105, 110)]


def test_a_path_alone_is_a_watched_video_unless_a_model_wrote_it(here):
    Path("r.csv").write_text("path,start,end,label,probability,model\nquiet.mp4,,,,,\nfound.mp4,,,,,fast\n")
    quiet, found = (replace(one, duration=9) for one in read_ranges("r.csv").records.values())
    assert (split_time(quiet).seconds, split_time(found, unmarked="background").seconds) == (
        (0, 9, 0),
        (0, 0, 9),
    )


def test_the_options_overrule_the_record():
    marked = record(mark(100, 110, "a"), mark(105, 120, "b"), Watched(200, 210, status="deleted"))
    assert split_time(marked, unmarked="skip").background == [(200, 210)]
    assert split_time(marked, unmarked="background").seconds == (20, 580, 0)
    assert split_time(marked, only=["a"]).background == [(70, 100), (110, 150), (200, 210)]
    ignoring = split_time(marked, ignore=["b"])
    assert (ignoring.action, (110, 120) in ignoring.unknown) == ([(100, 110)], True)


def test_subjects_and_unreadable_time_are_split_apart():
    marked = record(
        mark(100, 110, subject="m1"), mark(300, 300, subject="m2"), unreadable=[Unreadable(120, 125)]
    )
    assert split_time(marked, subject="m1").background == [(70, 100), (110, 120), (125, 140)]
    assert split_time(marked, subject="m2").background == [(270, 330)]


@pytest.mark.parametrize(
    ("earlier", "later", "left"),
    [
        (
            [mark(5, 24)],
            [mark(5, 10, status="corrected"), Watched(15, 24, status="deleted")],
            [(5, 10, "x"), (10, 15, "x")],
        ),
        ([mark(5, 24)], [mark(5.2, 23.8, "y")], [(5.2, 23.8, "y")]),
        ([mark(5, 10)], [mark(12, 14)], [(5, 10, "x"), (12, 14, "x")]),  # a margin erases nothing
        ([mark(5, 10), mark(50, 65)], [Watched(0, 60)], [(60, 65, "x")]),
        (
            [mark(5, 10, subject="m1")],
            [mark(5, 9, "y", subject="m2"), Watched(subject="m2")],
            [(5, 9, "y"), (5, 10, "x")],
        ),
        ([mark(5, 10)], [guess(4, 7), guess(7, 11, "y"), guess(20, 25)], [(5, 10, "x"), (20, 25, "x?")]),
        ([guess(10, 19)], [mark(12, 18, subject="m1")], [(12, 18, "x")]),
        ([guess(5, 24)], [mark(5, 8, status="corrected")], [(5, 8, "x")]),
        ([guess(0, 100)], [Watched(40, 50, status="deleted")], [(0, 40, "x?"), (50, 100, "x?")]),
        (
            [guess(0, 8, "sit"), guess(1, 7, "chew")],
            [mark(1, 7, "chew", "accepted")],
            [(0, 8, "sit?"), (1, 7, "chew")],
        ),
        ([guess(0, 8, "sit"), guess(1, 7)], [Watched(1, 7, status="deleted", label="x")], [(0, 8, "sit?")]),
        (
            [guess(3, 3), guess(3.7, 3.7), guess(9, 9)],
            [mark(3.1, 3.1), Watched(9, 9, status="deleted")],
            [(3.1, 3.1, "x"), (3.7, 3.7, "x?")],
        ),
        (
            [guess(2, 4), guess(4, 6)],
            [mark(2, 4.2, status="corrected")],
            [(2, 4.2, "x"), (4.2, 6, "x?")],
        ),
        ([mark(5, 24, status="accepted")], [mark(5, 10, status="corrected")], [(5, 10, "x")]),
        ([mark(5, 10, subject="m1")], [mark(5.2, 10, status="accepted")], [(5.2, 10, "x")]),
        (
            [mark(5, 10, subject="m1"), mark(5, 9, subject="m2")],
            [mark(6, 10, status="accepted")],
            [(5, 9, "x"), (5, 10, "x"), (6, 10, "x")],
        ),
        ([guess(9.1, 9.1), guess(9.6, 9.6)], [Watched(9, 9, status="deleted")], [(9.6, 9.6, "x?")]),
        ([mark(9.1, 9.1)], [Watched(9, 9, status="deleted")], [(9.1, 9.1, "x")]),
        ([mark(3, 3)], [mark(3.7, 3.7, status="added")], [(3, 3, "x"), (3.7, 3.7, "x")]),
        ([guess(1, 2), guess(4, 5, "y")], [guess(7, 8, model="n")], [(4, 5, "y?"), (7, 8, "x?")]),
    ],
)
def test_the_later_record_wins_where_a_person_has_looked(earlier, later, left):
    assert spans(overlay(record(*earlier), record(*later))) == left


def test_the_same_corrections_again_remove_no_further_guess():
    corrections = record(mark(3, 3, status="accepted"))
    once = overlay(record(guess(3, 3), guess(3.7, 3.7)), corrections)
    assert spans(once) == spans(overlay(once, corrections)) == [(3, 3, "x"), (3.7, 3.7, "x?")]


def test_a_deleted_point_is_a_moment_of_background():
    assert split_time(record(Watched(9, 9, status="deleted"))).background == [(8.7, 9.3)]


def test_another_file_takes_no_margin_away():
    joined = overlay(record(mark(100, 105)), record(Watched(400, 410)))
    assert split_time(joined).background == [(70, 100), (105, 135), (400, 410)]
    assert split_time(parse_csv(csv_text([joined])).records["a.mp4"]) == split_time(joined)


def test_a_record_over_itself_or_over_nothing_is_itself():
    for one in map(random_record, SEEDS):
        assert overlay(one, one) == overlay(Record(one.video), one) == overlay(one, Record(one.video)) == one


def test_guesses_change_neither_teaching_nor_the_truth():
    for seed in SEEDS:
        one, found = random_record(seed), replace(random_record(seed + 1000), subjects=["m1", "m2"])
        guesses = Record(one.video, random_events(random.Random(-seed), guesses=True))
        for more in (
            overlay(one, guesses),
            overlay(guesses, one),
            replace(one, events=[*one.events, *guesses.events]),
        ):
            for unmarked in (None, "skip", "background"):
                assert split_time(more, unmarked=unmarked) == split_time(one, unmarked=unmarked)
        assert score_records([found], [more]).scores == score_records([found], [one]).scores


def test_watched_time_only_grows_and_a_later_mark_always_stays():
    for seed in SEEDS:
        earlier, later = (replace(random_record(n), duration=400, unreadable=()) for n in (seed, seed + 1000))
        joined = overlay(earlier, later)
        assert set(later.marks) <= set(joined.marks)
        split = split_time(joined)
        assert (
            total(
                difference(
                    union([*split_time(earlier).background, *split_time(later).watched]), split.watched
                )
            )
            < 1e-6
        )
        assert sum(split.seconds) == pytest.approx(400)


def shifted(record, by):
    def move(spans):
        return [replace(one, start=one.start + by, end=one.end + by) for one in spans]

    return replace(
        record, events=move(record.events), watched=move(record.watched), unreadable=(), duration=None
    )


def test_shifting_records_in_time_shifts_the_results():
    for seed in SEEDS:
        results = []
        for by in (64, 1024):
            earlier, later = (shifted(random_record(n), by) for n in (seed, seed + 1000))
            joined = overlay(earlier, later)
            times = [*((one.start, one.end) for one in joined.events), *split_time(joined).background]
            scores = score_records([earlier], [later], unmarked="skip").scores
            results.append(([round(time - by, 5) for span in times for time in span], scores))
        assert results[0] == results[1]


def test_the_order_of_rows_does_not_matter():
    for seed in SEEDS:
        records = {name: random_record(seed + n, name) for n, name in enumerate(("a.mp4", "b.mp4"))}
        header, *rows = csv_text(records.values()).splitlines()
        random.Random(seed).shuffle(rows)
        assert parse_csv("\n".join([header, *rows])).records == records
