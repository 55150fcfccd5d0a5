"""The command of `--check`. No shell is involved."""

from __future__ import annotations

import shlex
import subprocess
import tempfile
from pathlib import Path

from onnxc.diagnostics import refusal
from onnxc.shrinking.candidates import Candidate
from onnxc.support.processes import kill

_PLACE = "{}"
_SHELL_WORDS = frozenset(("|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"))
_WITH_A_SHELL = """for a shell, write: sh -c 'COMMAND "$0"' {}"""


class Command:
    """Raises `ValueError` for a text that would not mean what it seems to."""

    def __init__(self, text: str, seconds: float) -> None:
        self._words, self._seconds = shlex.split(text), seconds or None
        if not self._words:
            raise ValueError("it is empty")
        is_piped = any(each in _SHELL_WORDS and f" {each} " in f" {text} " for each in self._words)
        if is_piped or self._words[0] == "!":
            raise ValueError(f"it is not run by a shell; {_WITH_A_SHELL}")
        if _PLACE not in text:
            self._words.append(_PLACE)
        # Braces in a program's text, such as that of `python -c`, are the program's own.
        self._places = [at for at, word in enumerate(self._words) if word == _PLACE] or [
            at
            for at, word in enumerate(self._words)
            if word.endswith(f"={_PLACE}") and " " not in word
        ]
        if not self._places:
            raise ValueError(f"{_PLACE} must be an argument of its own; {_WITH_A_SHELL}")

    def status(self, candidate: Candidate) -> int | None:
        """None if it ran out of time."""
        with tempfile.TemporaryDirectory(prefix="onnxc-") as folder:
            path, words = Path(folder, "model.onnx"), list(self._words)
            path.write_bytes(candidate.data)
            for at in self._places:
                words[at] = words[at].removesuffix(_PLACE) + str(path)
            null = subprocess.DEVNULL
            try:
                process = subprocess.Popen(
                    words, stdin=null, stdout=null, stderr=null, start_new_session=True
                )
            except OSError as error:
                raise refusal("io", words[0], f"cannot run the check: {error.strerror}") from None
            try:
                return process.wait(self._seconds)
            except subprocess.TimeoutExpired:
                return None
            finally:
                kill(process)
