"""A stream backbone, and the state of one pass through a recording."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor

from motionexcite.backbones.base import Precision, weights_digest
from motionexcite.backbones.timm_models import TimmBackbone
from motionexcite.streams.appearance import describe_appearance, describe_change, moving_look, tokens_of
from motionexcite.streams.flow import brightness
from motionexcite.streams.motion import HEAT_SIDE, describe_motion, movement
from motionexcite.streams.presets import FPS, VERSION, StreamPreset

Pictures = Tensor | NDArray[Any]  # uint8 RGB, (T, size, size, 3)

BLOCK = 5  # steps that share one look of the image model; more looks find events no better
# The steps in which remembered motion fades to 1 / e: for what moves now, for the middle of the subject, for
# its place and shape, and for the patches where it last moved.
_NOW, _RECENT, _LATELY, _LASTING = 2, 4, 8, 12
_FORGOTTEN = 7  # such spans, after which it counts no more
_HISTORY = _FORGOTTEN * _LASTING
_BLOCKS = 16  # that are remembered
_LOOK_FADES, _USUAL_FADES = 8, 20  # blocks: for the subject's look, and for what each patch usually shows
_FLOW_BATCH = 16  # frames whose flow fits a CPU's cache
_MOST_FRAMES = 320  # that are described at once, which bounds the memory


@dataclass(frozen=True)
class StreamBackbone:
    """Turns the frames of a recording, `fps` a second, into features with a row for each frame.

    `load_stream` makes one, and `start` begins a pass. A step's features depend on at most `memory` seconds
    before it and `look_ahead` seconds after it, and not on how the frames were batched, up to rounding.
    """

    preset: StreamPreset
    network: TimmBackbone | None = field(repr=False)
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    fps = FPS
    version = VERSION
    memory = 10.0
    look_ahead = (BLOCK - 1) / FPS

    @property
    def size(self) -> int:
        """The side of the square that frames must be squashed to, in pixels."""
        return self.preset.size

    @cached_property
    def widths(self) -> dict[str, int]:
        """The numbers that each descriptor has for a step."""
        black = torch.zeros(BLOCK, self.size, self.size, 3, dtype=torch.uint8)
        return {name: part.shape[1] for name, part in self.start().push(black).items()}

    def for_inference(self, device: torch.device | str = "cpu", precision: Precision = "float32") -> Self:
        """A copy on `device` in its fastest form. `precision` is that of the image model."""
        network = self.network and self.network.for_inference(device, precision)
        return replace(self, network=network, device=torch.device(device))

    def fingerprint(self) -> str:
        """A key for cached features. Take it before `for_inference`, which repacks the weights."""
        described = repr((self.version, tuple(self.preset), self.network and weights_digest(self.network)))
        return hashlib.sha256(described.encode()).hexdigest()

    def start(self, first_step: int = 0) -> "StreamState":
        """A pass whose first frame is step `first_step` of the recording."""
        return StreamState(self, first_step)


class StreamState:
    """One pass through consecutive frames. After a gap in them, `finish` it and start another."""

    def __init__(self, backbone: StreamBackbone, first_step: int) -> None:
        self._backbone, self._step = backbone, first_step  # the step of the first frame that waits
        shape, device = (0, backbone.size, backbone.size, 3), backbone.device
        self._waiting = torch.empty(shape, dtype=torch.uint8, device=device)
        self._earlier = brightness(self._waiting)  # of the frame before each one that waits
        self._later = self._earlier  # of those frames themselves
        self._last: Tensor | None = None  # of the last frame that was pushed
        self._heat = torch.zeros(_HISTORY, HEAT_SIDE, HEAT_SIDE, device=device)
        self._blocks: dict[str, Tensor] = {}  # what is remembered of the last blocks

    @torch.no_grad()
    def push(self, frames: Pictures, before: Pictures | None = None) -> dict[str, Tensor]:
        """The features of the steps that `frames` complete: float16 (steps, D) on the CPU, by descriptor.

        Args:
            frames: the next frames, uint8 RGB (T, size, size, 3).
            before: for frames that are cut out by a moving box, the frame before each one, cut out by the
                same box as that one. Motion is measured against these.
        """
        frames = self._checked(frames)
        before = None if before is None else self._checked(before)
        if before is not None and len(before) != len(frames):
            raise ValueError(f"got {len(frames)} frames, and {len(before)} before them")
        described = []
        for first in range(0, len(frames), _MOST_FRAMES):
            part = slice(first, first + _MOST_FRAMES)
            self._queue(frames[part], None if before is None else before[part])
            whole_blocks = (self._step + len(self._waiting)) // BLOCK * BLOCK - self._step
            if whole_blocks > 0:
                described.append(self._describe(whole_blocks))
        if not described:
            return self._no_steps()
        return {name: torch.cat([one[name] for one in described]) for name in described[0]}

    @torch.no_grad()
    def finish(self) -> dict[str, Tensor]:
        """The features of the last steps, which `push` has held back."""
        return self._describe(len(self._waiting)) if len(self._waiting) else self._no_steps()

    def _checked(self, frames: Pictures) -> Tensor:
        frames = frames if isinstance(frames, Tensor) else torch.from_numpy(frames.copy())
        if frames.dtype != torch.uint8 or frames.shape[1:] != self._waiting.shape[1:]:
            size, got = self._backbone.size, f"{frames.dtype} {tuple(frames.shape)}"
            raise ValueError(f"frames must be uint8 (T, {size}, {size}, 3), got {got}")
        return frames.to(self._backbone.device)

    def _queue(self, frames: Tensor, before: Tensor | None) -> None:
        later = brightness(frames)
        first = later[:1] if self._last is None else self._last
        earlier = torch.cat([first, later[:-1]]) if before is None else brightness(before)
        self._waiting, self._last = torch.cat([self._waiting, frames]), later[-1:]
        self._earlier, self._later = torch.cat([self._earlier, earlier]), torch.cat([self._later, later])

    def _describe(self, count: int) -> dict[str, Tensor]:
        """Describes the first `count` frames that wait, and drops them."""
        batch = _FLOW_BATCH if self._backbone.device.type == "cpu" else count
        pairs = zip(self._earlier[:count].split(batch), self._later[:count].split(batch), strict=True)
        motions, heats, past = [], [self._heat], self._heat
        for earlier, later in pairs:
            moved = movement(earlier, later)
            heats.append(moved.heat)
            past = torch.cat([past[-_FORGOTTEN * _LATELY :], heats[-1]])
            steps = torch.arange(len(past) - len(later), len(past), device=past.device)
            motions.append(describe_motion(moved, _faded(past, steps, _RECENT), _faded(past, steps, _LATELY)))
        heat = torch.cat(heats)
        described = {name: torch.cat([one[name] for one in motions]) for name in motions[0]}
        if self._backbone.network is not None:
            described |= self._appearance(self._backbone.network, count, heat)
        self._step, self._heat = self._step + count, heat[-_HISTORY:]
        self._waiting, self._earlier, self._later = (
            queue[count:] for queue in (self._waiting, self._earlier, self._later)
        )
        return {name: part.half().cpu() for name, part in described.items()}

    def _appearance(self, network: TimmBackbone, count: int, heat: Tensor) -> dict[str, Tensor]:
        """Each block's middle frame stands for all of its steps."""
        into_block = self._step % BLOCK
        firsts = torch.arange(-into_block, count, BLOCK, device=heat.device)
        tokens = tokens_of(network, self._waiting[(firsts + BLOCK // 2).clamp(0, count - 1)])
        lasts = _HISTORY + (firsts + BLOCK - 1).clamp(max=count - 1)
        patches, preset = tokens[:, 1:], self._backbone.preset
        look = self._remembered("look", moving_look(patches, _faded(heat, lasts, _NOW)), _LOOK_FADES)
        described = describe_appearance(tokens, _faded(heat, lasts, _LASTING), look, preset.width)
        if preset.changes:
            seen = self._remembered("blocks", torch.ones_like(patches[:, :1, :1]), _USUAL_FADES)
            usual = self._remembered("patches", patches, _USUAL_FADES) / seen
            described["changed"] = describe_change(patches, usual, preset.width)
        block_of_step = (torch.arange(count, device=heat.device) + into_block) // BLOCK
        return {name: part[block_of_step] for name, part in described.items()}

    def _remembered(self, name: str, blocks: Tensor, fading: int) -> Tensor:
        """For each of the next `blocks`, the faded mean of it and the earlier ones given under this name."""
        past = torch.cat([self._blocks.get(name, blocks[:0]), blocks])
        self._blocks[name] = past[-_BLOCKS:]
        return _faded(
            past, torch.arange(len(past) - len(blocks), len(past), device=past.device), fading, _BLOCKS
        )

    def _no_steps(self) -> dict[str, Tensor]:
        widths = self._backbone.widths
        return {name: torch.empty(0, width, dtype=torch.float16) for name, width in widths.items()}


def _faded(past: Tensor, rows: Tensor, fading: int, oldest: int | None = None) -> Tensor:
    """At each of `rows`, the mean of the `past` up to it, in which older rows count less."""
    age, oldest = rows[:, None] - torch.arange(len(past), device=past.device), oldest or _FORGOTTEN * fading
    weights = torch.exp(-age.clamp(0, oldest) / fading) * ((age >= 0) & (age <= oldest)) / fading
    return (weights @ past.flatten(1)).unflatten(1, past.shape[1:])
