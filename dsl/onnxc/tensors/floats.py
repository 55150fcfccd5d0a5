"""Binary floating-point formats: decimal text to bits, correctly rounded, and back."""

from __future__ import annotations

import math
from functools import lru_cache

from onnxc.support.records import NamedTuple


class Format(NamedTuple):
    """`specials` says which codes are not numbers.

    "ieee": the top exponent is infinity and NaN. "fn": only all ones is NaN. "fnuz": what would be
    -0 is NaN. "none": all are numbers. "scale": as "fn", with no sign and no zero.
    """

    exponent_bits: int
    mantissa_bits: int
    bias: int
    specials: str = "ieee"

    @property
    def sign_bit(self) -> int:
        return 1 << (self.exponent_bits + self.mantissa_bits)

    @property
    def infinity(self) -> int:
        return self.sign_bit - (1 << self.mantissa_bits)

    @property
    def largest(self) -> int:
        """The code of the largest finite number."""
        if self.specials == "ieee":
            return self.infinity - 1
        return self.sign_bit - (2 if self.specials in ("fn", "scale") else 1)


FLOAT32 = Format(8, 23, 127)
FLOAT64 = Format(11, 52, 1023)


@lru_cache(maxsize=1 << 17)
def code_of(format: Format, text: str) -> int:
    """Raises ValueError for text that is no number, and OverflowError for one that has no code."""
    digits = text.removeprefix("-")
    sign = format.sign_bit if digits != text else 0
    if digits.startswith("nan:"):
        return _nan_code(format, sign, int(digits[4:], 16))
    value = float(digits)
    if math.isnan(value):
        return _nan_code(format, sign, None)
    if digits.isalpha() and format.specials == "ieee":
        return sign | format.infinity
    if math.isinf(value) or (format.specials == "scale" and (sign or not value)):
        raise OverflowError
    magnitude = _rounded(format, value, digits)
    if not 0 <= magnitude <= format.largest:
        raise OverflowError
    return magnitude if format.specials == "fnuz" and not magnitude else sign | magnitude


def _nan_code(format: Format, sign: int, payload: int | None) -> int:
    if format.specials == "ieee":
        payload = 1 << (format.mantissa_bits - 1) if payload is None else payload
        if 0 < payload < 1 << format.mantissa_bits:
            return sign | format.infinity | payload
    elif payload is None and format.specials != "none":
        if format.specials == "fnuz":
            return format.sign_bit
        return (sign if format.specials == "fn" else 0) | format.sign_bit - 1
    raise OverflowError


def _rounded(format: Format, value: float, digits: str) -> int:
    if not value:
        return 0
    exponent = math.frexp(value)[1] - 1
    if format.specials != "scale":
        exponent = max(exponent, 1 - format.bias)
    fraction, whole = math.modf(math.ldexp(value, format.mantissa_bits - exponent))
    code = ((exponent + format.bias - 1) << format.mantissa_bits) + int(whole)
    if fraction != 0.5:
        return code + (fraction > 0.5)
    # The double is a tie, but the text that was rounded to it may lie to either side.
    from decimal import Decimal

    exact, tie = Decimal(digits), Decimal(value)
    return code + (exact > tie or (exact == tie and code & 1))


def value_of(format: Format, code: int) -> float:
    sign = -1.0 if code & format.sign_bit else 1.0
    magnitude = code & (format.sign_bit - 1)
    if format.specials == "ieee" and magnitude == format.infinity:
        return sign * math.inf
    if magnitude > format.largest or (format.specials == "fnuz" and code == format.sign_bit):
        return math.nan
    exponent, mantissa = divmod(magnitude, 1 << format.mantissa_bits)
    if exponent or format.specials == "scale":
        exponent, mantissa = exponent - 1, mantissa + (1 << format.mantissa_bits)
    return sign * math.ldexp(mantissa, exponent + 1 - format.bias - format.mantissa_bits)


@lru_cache(maxsize=1 << 17)
def spelling_of(format: Format, code: int) -> str:
    """The shortest text that reads back as this code. It never looks like an integer."""
    value = value_of(format, code)
    if math.isnan(value):
        nan = "-nan" if code & format.sign_bit and format.specials != "fnuz" else "nan"
        is_usual = code == code_of(format, nan)
        return nan if is_usual else f"{nan}:{code & ((1 << format.mantissa_bits) - 1):#x}"
    if format == FLOAT64 or math.isinf(value) or (value.is_integer() and abs(value) < 1e7):
        return repr(value)
    # Six digits always survive a normal float32, so `g` has already dropped any needless ones.
    fewest = 6 if format == FLOAT32 and abs(value) > 2e-38 else 1
    for digits in range(fewest, 10):
        text = repr(float(f"{value:.{digits}g}"))
        try:
            if code_of(format, text) == code:
                return text
        except OverflowError:
            continue
    return repr(value)
