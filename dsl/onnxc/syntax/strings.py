"""How names and strings are spelt. Bytes that are not UTF-8 are held as lone surrogates."""

from __future__ import annotations

import re

from onnxc.diagnostics import Problem, quoted
from onnxc.source import Span

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", "\\": "\\", '"': '"'}
_SPELLINGS = {char: f"\\{letter}" for letter, char in _ESCAPES.items()}
_ESCAPE = r"\\(?:x([0-9a-fA-F]{2})|u\{([0-9a-fA-F]{1,6})\}|([\s\S]))"
_BYTE_SURROGATES = range(0xDC80, 0xDD00)


def is_bare(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def value_of(spelling: str, start: int = 0) -> str:
    """What a bare name or a string of either kind stands for; `start` places a bad escape."""
    if spelling[-1] != '"':
        return spelling
    if spelling[0] == "e":
        return _unescaped(spelling, start)
    content = spelling[1:-1]
    return re.sub(r"\\([\s\S])", r"\1", content) if "\\" in content else content


def _unescaped(spelling: str, start: int) -> str:
    def character(escape: re.Match[str]) -> str:
        byte, code_point, letter = escape.groups()
        if byte:
            return bytes.fromhex(byte).decode("utf-8", "surrogateescape")
        if code_point and (code := int(code_point, 16)) < 0x110000 and not 0xD800 <= code < 0xE000:
            return chr(code)
        if letter in _ESCAPES:
            return _ESCAPES[letter]
        raise Problem(
            "bad_escape",
            Span(start + 2 + escape.start(), start + 2 + escape.end()),
            f"{quoted(escape[0])} is not an escape",
            help=r"the escapes are \n \r \t \0 \\ \" \xHH and \u{H...}",
        )

    value = re.sub(_ESCAPE, character, spelling[2:-1])
    # Escaped bytes may add up to a character, and equal bytes must give equal names.
    return value.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def spell_name(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else spell_string(name)


def spell_string(value: str) -> str:
    """A plain string if it shows all that it holds, else one with escapes."""
    if value.isprintable():
        return spell_plain_string(value)
    return f'e"{"".join(map(_escaped, value))}"'


def spell_plain_string(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _escaped(char: str) -> str:
    if char in _SPELLINGS:
        return _SPELLINGS[char]
    if char.isprintable():
        return char
    code = ord(char)
    return f"\\x{code & 0xFF:02x}" if code < 128 or code in _BYTE_SURROGATES else f"\\u{{{code:x}}}"


def spell_dotted(name: str) -> str:
    return name if all(map(is_bare, name.split("."))) else spell_string(name)
