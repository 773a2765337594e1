"""Read the fields of a bitstream."""

from vidsample.errors import NeedsFullDecode


class Bits:
    """Bits from the first of `data` on. Reading past the last raises `NeedsFullDecode`."""

    __slots__ = ("_value", "left")

    def __init__(self, data: bytes) -> None:
        self._value, self.left = int.from_bytes(data), 8 * len(data)

    def take(self, count: int) -> int:
        """The next `count` bits, as an unsigned number."""
        left = self.left = self.left - count
        if left < 0:
            raise NeedsFullDecode
        field = self._value >> left
        self._value ^= field << left
        return field

    def golomb(self) -> int:
        """An Exp-Golomb number: n zeros, then n + 1 bits that hold the number plus one."""
        return self.take(2 * (self.left - self._value.bit_length()) + 1) - 1

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()
