"""Make HDR frames (HLG and PQ, ITU-R BT.2100) look like their SDR copy.

The mapping is the same for every frame, so it adds no flicker for a model to take for motion.
"""

from functools import cache

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

_HLG, _PQ = ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084
_WHITE_NITS = 203  # where SDR white lies in an HDR signal (ITU-R BT.2408)
_HLG_PEAK_NITS, _HLG_GAMMA = 1000, 1.2  # the reference display
_SDR_GAMMA = 2.4  # ITU-R BT.1886
_KNEE = 0.75  # light up to this fraction of white is kept; all above it is squeezed into the rest
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (_HLG, _PQ)


def to_sdr(frame: av.VideoFrame) -> NDArray[np.uint8]:
    """An HDR frame in 16-bit RGB -> 8-bit BT.709 RGB (H, W, 3)."""
    signal = np.asarray(frame.to_ndarray(), np.uint16)
    if frame.color_trc == _PQ:
        nits = _pq_nits()[signal]
    else:
        scene = _hlg_scene_light()[signal]
        nits = scene * (_HLG_PEAK_NITS * (scene @ _LUMINANCE) ** (_HLG_GAMMA - 1))[..., None]
    light = nits / _WHITE_NITS
    if frame.color_primaries != ColorPrimaries.BT709:
        light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    return np.rint(255 * _roll_off(light) ** (1 / _SDR_GAMMA)).astype(np.uint8)


def _roll_off(light: NDArray[np.floating]) -> NDArray[np.floating]:
    """Bend highlights smoothly towards 1. The channels are scaled together, which keeps the hue."""
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    excess, room = peak - _KNEE, 1 - _KNEE
    return light * ((_KNEE + room * excess / (room + excess)) / peak)[..., None]


@cache
def _pq_nits() -> NDArray[np.float32]:
    """The PQ EOTF of each 16-bit value (BT.2100, table 4)."""
    m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
    power = np.linspace(0, 1, 2**16) ** (1 / m2)
    return (10_000 * (np.maximum(power - c1, 0) / (c2 - c3 * power)) ** (1 / m1)).astype(np.float32)


@cache
def _hlg_scene_light() -> NDArray[np.float32]:
    """The inverse HLG OETF of each 16-bit value (BT.2100, table 5)."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    signal = np.linspace(0, 1, 2**16)
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12).astype(np.float32)
