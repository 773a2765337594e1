"""Read chosen frames of a video file, exactly as FFmpeg shows them."""

from vidsample.errors import VideoError
from vidsample.render import Fit
from vidsample.samplers import TSN, FrameSkip, Pairs, Sampler
from vidsample.video import Decoder, Video, VideoInfo, probe, read_clip, read_frames

__all__ = [
    "TSN",
    "Decoder",
    "Fit",
    "FrameSkip",
    "Pairs",
    "Sampler",
    "Video",
    "VideoError",
    "VideoInfo",
    "probe",
    "read_clip",
    "read_frames",
]
