"""Notes reach `logging` with their codes, and progress reaches a callback or a log."""

import logging
import pickle
from itertools import count

import runner
from runner import progress
from runner.notes import Note


def test_a_note_is_its_sentence_and_keeps_its_code():
    note = pickle.loads(pickle.dumps(Note("unused-columns", "not used: age").about("a.csv")))
    assert (note, note.code) == ("a.csv: not used: age", "unused-columns")


def test_a_note_is_logged_as_text_with_its_code(caplog, monkeypatch):
    monkeypatch.setattr(progress.log, "handlers", [caplog.handler])
    monkeypatch.setattr(progress.log, "propagate", False)
    progress.say(Note("hidden-files", "100% \x1b[2J"))
    with progress.silenced():
        progress.say("unheard")
    assert [(one.levelno, one.code, one.getMessage()) for one in caplog.records] == [
        (logging.WARNING, "hidden-files", "100% \\x1b[2J")
    ]


def test_progress_goes_to_a_callback():
    seen = []
    with progress.reporting(lambda *state: seen.append(state)):
        assert list(progress.track("ab", "Reading", 3, done=1)) == ["a", "b"]
    list(progress.track("ab", "Later", 2))
    assert seen == [("Reading", 2, 3), ("Reading", 3, 3)]


def test_a_log_gets_a_line_every_half_minute(here, monkeypatch, capsys):
    clock = count(step=10)
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    list(progress.track(range(7), "Watching", 7))
    assert capsys.readouterr().err.splitlines() == [
        "Watching: 3 of 7, about 0:00:40 left",
        "Watching: 6 of 7, about 0:00:10 left",
    ]


def test_the_version_is_printed(cli):
    assert cli("--version").out == f"fewmotion {runner.__version__}\n"
