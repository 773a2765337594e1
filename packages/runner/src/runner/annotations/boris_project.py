"""Reading and writing BORIS's projects (.boris), and writing events for its command Paste events."""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.annotations.boris_clock import TICK, Coded, Playlist, choose, paired, raters
from runner.annotations.carrying import KEY, event_remark, read_record_remark, record_remark
from runner.annotations.drafts import Draft
from runner.annotations.names import name_parts
from runner.annotations.record import Event, Record, Watched
from runner.annotations.times import MAX_SECONDS
from runner.errors import UserError

if TYPE_CHECKING:
    from vidsample import VideoInfo

Json = dict[str, Any]
Press = tuple[float, str, str, str, str]  # the time, the subject, the behavior, its modifiers and a comment


def read_boris_project(draft: Draft, project: Json) -> None:
    """Add the events of all observations of videos, or of those that the user's tiers name."""
    draft.labels_are_typed = False
    points = {one["code"] for one in project["behaviors_conf"].values() if "POINT" in one["type"].upper()}
    states = {one["code"] for one in project["behaviors_conf"].values()} - points
    presses: dict[str, list[Coded]] = {}
    for name, observation in project["observations"].items():
        presses[name] = []
        for number, (time, subject, code, modifiers, comment, *_) in enumerate(observation["events"], 1):
            place, kind = f"{name}, event {number}", "POINT" if code in points else ""
            if code not in states and code not in points:
                draft.note("unknown-codes", "behaviors that the ethogram lacks are left out", code)
            elif not isinstance(time, int | float) or time != time:
                draft.note("no-time", "events with no time are left out", place)
            else:
                presses[name].append(Coded(time, time, subject, code, modifiers, comment, place, kind))
                if modifiers not in ("", "None"):
                    draft.note("unused-columns", "the modifiers of these are not used", code)
    chosen = choose(draft, presses)
    playlists = {
        name: playlist
        for name in chosen
        if (playlist := _playlist(draft, name, project["observations"][name], alone=len(chosen) == 1))
    }
    for name, rater in raters(draft, {name: one.videos for name, one in playlists.items()}).items():
        playlist, observation = playlists[name], project["observations"][name]
        for coded in paired(draft, chosen[name]):
            playlist.add(coded, rater)
        first, last = observation.get("observation time interval") or (0, 0)
        for video, start, end in playlist.pieces(first, last) if last > first else ():
            draft[video].watched.append(Watched(start, end, rater=rater))
        read_record_remark(draft, playlist.videos[0], observation.get(KEY))


def _playlist(draft: Draft, name: str, observation: Json, alone: bool) -> Playlist | None:
    """An observation's videos. One that was made live or of pictures has none, unless it is read `alone`."""
    players = observation.get("file") or {}
    if others := [video for number, videos in players.items() if number != "1" for video in videos]:
        draft.note("other-players", "only player 1 is read, not", *others)
    if observation.get("media_creation_date_as_offset"):
        raise UserError(
            f"{draft.path}: {name} takes the media's creation time as its offset, so its times are dates."
            " Pick other observations with --tier, or shift the times in BORIS to count from the video's"
            " start"
        )
    if not (videos := players.get("1")) and not alone:
        draft.note(
            "no-video", "observations with no video are left out; read one with --tier and --video", name
        )
        return None
    videos = videos or [draft.only_video()]
    stated = (observation.get("media_info") or {}).get("length") or {}
    lengths = {
        video: float(length) for video, length in stated.items() if 0 < float(length or 0) < MAX_SECONDS
    }
    return Playlist(
        draft, videos, [lengths.get(video) for video in videos], float(observation.get("time offset") or 0)
    )


def boris_project_text(records: Sequence[Record], infos: Mapping[str, "VideoInfo"], name: str) -> str:
    """A project with an observation for each video. `infos` describes those that were found."""
    events = [event for record in records for event in record.events]
    states = {event.label for event in events if not event.is_point}
    now = dt.datetime.now().isoformat(timespec="seconds")
    observations: Json = {}
    for number, record in enumerate(records, 1):
        title, video = Path(name_parts(record.video)[-1]).stem, record.video
        observation = observations[f"{title} ({number})" if title in observations else title] = {
            "file": {str(player): [video] * (player == 1) for player in range(1, 9)},
            "type": "MEDIA",
            "date": now,
            "description": "",
            "time offset": 0.0,
            "events": _presses(record.events, states),
            "observation time interval": [0, 0],
            "independent_variables": {},
            "visualize_spectrogram": False,
            "visualize_waveform": False,
            "close_behaviors_between_videos": False,
            KEY: record_remark(record),
        }
        if info := infos.get(video):
            facts = {"length": info.duration, "fps": info.fps, "hasVideo": True, "hasAudio": False}
            observation["media_info"] = {key: {video: fact} for key, fact in facts.items()} | {
                "offset": {"1": 0.0}
            }
    blank = dict.fromkeys(("key", "description", "category", "modifiers", "excluded", "coding map"), "")
    subjects = sorted({subject for record in records for subject in record.subjects})
    project = {
        "project_format_version": "7.0",
        "project_name": name,
        "project_date": now,
        "project_description": "",
        "time_format": "hh:mm:ss",
        "subjects_conf": {
            str(n): {"key": "", "name": one, "description": ""} for n, one in enumerate(subjects)
        },
        "behaviors_conf": {
            str(n): {"type": "State event" if label in states else "Point event", "code": label, **blank}
            for n, label in enumerate(sorted({event.label for event in events}))
        },
        "observations": observations,
        "behavioral_categories": [],
        "independent_variables": {},
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
    }
    return json.dumps(project) + "\n"


def boris_paste_text(record: Record) -> str:
    """One video's events as BORIS 8 takes them from the clipboard: six columns, and no last line break."""
    presses = _presses(record.events, {event.label for event in record.events if not event.is_point})
    rows = ([f"{time:.3f}", *(" ".join(cell.split()) for cell in cells), "NA"] for time, *cells in presses)
    return "\n".join(map("\t".join, rows))


def _presses(events: Sequence[Event], states: set[str]) -> list[Press]:
    """The key presses that make sorted `events`. A state must stop a tick before its next bout starts."""
    bouts: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in events:
        bouts[event.subject, event.label].append(event)
    presses: list[Press] = []
    for (subject, label), own in bouts.items():
        free = 0.0  # from when the next bout may start
        for event, following in zip(own, [*own[1:], None], strict=True):
            start = round(max(event.start, free), 3)
            presses.append((start, subject, label, "", event_remark(event)))
            if label in states:
                end = min(event.end, following.start - TICK) if following else event.end
                presses.append((stop := round(max(end, start + TICK), 3), subject, label, "", ""))
                free = stop + TICK
    return sorted(presses)
