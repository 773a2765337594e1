"""Sizes that are refused before memory is set aside for them."""

from vidsample.errors import Unreadable

MAX_SIDE = 16_384
MAX_PIXELS = 8192 * 8192  # twice 8K video
MAX_READ_FRAMES = 1_000_000
MAX_READ_BYTES = 4 * 2**30  # 43 frames of 8K video


def check_frame(height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise Unreadable(
            f"frames {width} wide and {height} high are over the limit of "
            f"{MAX_SIDE:,} pixels a side and {MAX_PIXELS:,} in all"
        )


def check_read(count: int, height: int, width: int) -> None:
    check_frame(height, width)
    size = count * height * width * 3
    if count > MAX_READ_FRAMES or size > MAX_READ_BYTES:
        raise Unreadable(
            f"{count:,} frames ({size / 2**30:.1f} GiB) are over the limit of {MAX_READ_FRAMES:,} frames "
            f"and {MAX_READ_BYTES // 2**30} GiB a read; ask for fewer frames or a smaller size"
        )
