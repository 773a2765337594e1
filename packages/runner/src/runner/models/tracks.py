"""From animals' tracks to a box around each of them at every step. Workers run this, without torch."""

import warnings
from pathlib import Path

import numpy as np

import vidsample
from runner.datasets.worker_process import still_working
from runner.errors import UserError, some
from runner.models.tracks_files import Poses, read_poses

MOST_ANIMALS = 32  # each costs as much as a video of its own
_FRAME_TOLERANCE = 0.001  # programs count a video's frames differently: by this share, or by a few frames
_FEW_FRAMES = 5
_OUTSIDE, _MARGIN = 0.05, 0.02  # at most this share of the points may lie further outside the picture
_ROOM = 1.6  # a box's side, in lengths of the outstretched animal
_POINT_BOX = 0.2  # its side as a share of the picture's, if the tracks have one point for an animal
_BRIDGED = 1.5  # seconds for which an animal may be unseen before the time is a gap
_SMOOTHED = 2  # steps on each side over which a box's place is averaged
_PLACES = 16  # that a box can take within its own width; it then stays put while the animal fidgets


def tracked_boxes(job: tuple[Path, Path, float, float | None]) -> dict[str, np.ndarray]:
    """For (file of tracks, video, steps a second, the video's rate if not its own), each animal's boxes.

    They are (steps, 4): left, top, right and bottom as fractions of the picture, or NaN where the animal
    isn't seen. All are squares of one size, so that an animal looks the same wherever it is. Tracks that
    don't fit the video raise a `UserError` that says why.
    """
    file, path, fps, source_fps = job
    with vidsample.Video(path, fps=source_fps, heartbeat=still_working) as video:
        info, times = video.info, video.times
    poses = _without_placeholders(read_poses(file, path))
    if cause := _misfit(poses, info):
        raise UserError(f"the tracks in {file} don't fit {path.name}: {cause}")
    size = np.array([info.width, info.height])
    steps = np.arange(np.ceil(info.duration * fps)) / fps
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of frames with no point
        corners = {
            name: (np.nanmin(points, 1), np.nanmax(points, 1)) for name, points in poses.animals.items()
        }
    length = np.nanquantile(np.concatenate([np.hypot(*(b - a).T) for a, b in corners.values()]), 0.9)
    side = min(_ROOM * length or _POINT_BOX * size.min(), size.min())
    return {
        name: _boxes(_centres(((low + high) / 2)[: len(times)], times, steps), side, size)
        for name, (low, high) in corners.items()
    }


def _without_placeholders(poses: Poses) -> Poses:
    """Some tools write (0, 0) or (-1, -1) for a point that they can't see."""
    for points in poses.animals.values():
        points[(points <= 0).all(-1) | ~np.isfinite(points).all(-1)] = np.nan
    return poses


def _misfit(poses: Poses, info: vidsample.VideoInfo) -> str | None:
    points = np.concatenate([np.zeros((0, 2)), *(one.reshape(-1, 2) for one in poses.animals.values())])
    points = points[~np.isnan(points[:, 0])]
    if not len(points):
        return "they show no animal in any frame"
    if len(poses.animals) > MOST_ANIMALS:
        return (
            f"they have {len(poses.animals)} animals ({some(poses.animals)}); the limit is {MOST_ANIMALS}. "
            "If these are pieces of a few animals' tracks, join them first"
        )
    tracked, spare = (
        len(next(iter(poses.animals.values()))),
        max(_FRAME_TOLERANCE * info.num_frames, _FEW_FRAMES),
    )
    frames = poses.frames or max(tracked, info.num_frames)
    if abs(frames - info.num_frames) > spare:
        return f"they are of {frames:,} frames, and the video has {info.num_frames:,}"
    picture = f"the video is {info.width} wide and {info.height} high"
    if poses.size and poses.size != (info.height, info.width):
        return f"they are of a video {poses.size[1]} wide and {poses.size[0]} high, and {picture}"
    if points.max() <= 1:
        return "their places are fractions of the picture, not pixels"
    if (np.abs(points / [info.width, info.height] - 0.5) > 0.5 + _MARGIN).any(1).mean() > _OUTSIDE:
        return f"they reach x = {points[:, 0].max():.0f} and y = {points[:, 1].max():.0f}, and {picture}"
    return None


def _centres(by_frame: np.ndarray, times: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(frames, 2) -> (steps, 2), smoothed. Short losses are bridged, and long ones are NaN."""
    seen = np.flatnonzero(~np.isnan(by_frame[:, 0]))
    if not len(seen):
        return np.full((len(steps), 2), np.nan)
    kernel = np.full(2 * _SMOOTHED + 1, 1 / (2 * _SMOOTHED + 1))
    axes = (np.pad(np.interp(steps, times[seen], axis), _SMOOTHED, "edge") for axis in by_frame[seen].T)
    centres = np.stack([np.convolve(axis, kernel, "valid") for axis in axes], axis=1)
    # A step is lost if the frame on screen is one of a long run that lacks the animal.
    frame = np.searchsorted(times, steps + 1e-6) - 1
    sightings = np.concatenate([[0], times[seen], steps[-1:]])
    following = np.searchsorted(seen, frame) + 1
    is_long = sightings[following] - sightings[following - 1] > _BRIDGED
    centres[is_long & ~np.isin(frame, seen)] = np.nan
    return centres


def _boxes(centres: np.ndarray, side: float, size: np.ndarray) -> np.ndarray:
    pitch = side / _PLACES
    corners = (np.round((centres - side / 2) / pitch) * pitch).clip(0, size - side)
    return np.hstack([corners / size, (corners + side) / size]).astype(np.float32)
