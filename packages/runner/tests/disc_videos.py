"""Generated videos of a disc that swings, rests or wanders."""

import av
import numpy as np
from scipy.ndimage import gaussian_filter1d

FPS, SIDE = 25, 96


def film(path, places, fps=FPS):
    """A textured disc at each (x, y), from -1 to 1, before a still wall, with a sensor's noise."""
    rng = np.random.default_rng(0)
    wall = rng.uniform(20, 90, (12, 12)).repeat(8, 0).repeat(8, 1)
    pixel = np.arange(SIDE)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast", "g": "12"})
        stream.width = stream.height = SIDE
        for x, y in 48 + 25 * np.asarray(places):
            distance = np.hypot(pixel[:, None] - y, pixel - x)
            cover = np.clip(14 - distance, 0, 1)
            grey = wall + cover * (200 + 40 * np.cos(distance / 1.5) - wall) + rng.normal(0, 2, wall.shape)
            frame = grey.clip(0, 255).astype(np.uint8)[..., None].repeat(3, 2)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


def swings(periods, fps=FPS):
    """A swing to the side and back for each period, in seconds."""
    angles = np.concatenate([np.linspace(0, 2 * np.pi, round(p * fps), endpoint=False) for p in periods])
    return np.stack([np.cos(angles), np.sin(angles) / 4], axis=1)


def rest(seconds, place=(1, 0)):
    return np.tile(place, (round(seconds * FPS), 1))


def wander(seconds, seed, smoothness=8):
    path = gaussian_filter1d(np.random.default_rng(seed).normal(size=(seconds * FPS, 2)), smoothness, axis=0)
    return path / abs(path).max()
