"""The rules of `--depfile`, in what both make and ninja read."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence

from onnxc.diagnostics import refusal


def rules(target: str, sources: Sequence[str]) -> bytes:
    """Each source also gets an empty rule, so that make goes on when one has been renamed."""
    names, output = list(map(_escaped, sources)), _escaped(target, refused="=")
    # If the first had a `=`, make would read an assignment. To both tools, `$|` is nothing.
    guard = ["$|"] if names and "=" in names[0] else []
    lines = [" ".join([f"{output}:", *guard, *names])]
    lines += [f"{name}:" for name in names if "=" not in name]
    anchor = next((each for each in sources if "=" not in each), None)
    if anchor and (assigning := [name for name in names if "=" in name]):
        lines += _rule_for_assigning(output, assigning, _escaped(os.path.relpath(anchor)))
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _rule_for_assigning(output: str, names: list[str], anchor: str) -> list[str]:
    """make takes a target with a `=` only out of an expansion, which ninja reads as two files.

    So both its ends are paths that ninja shortens to `anchor`, and ninja alone, which knows no
    comments, is told that the output depends on them.
    """
    opening, closing = f"(SHELL:%=/../{anchor}", f")/../{anchor}"
    return [f"# {output}: {opening} {closing}", f"${opening} {' '.join(names)} {closing}:"]


def _escaped(path: str, refused: str = "") -> str:
    # make reads these as syntax, and has no escape for them that ninja shares.
    if re.search(rf"[\0-\x1f;|{refused}]", path):
        raise refusal("io", path, "this file's name cannot be written in a rule for make")
    drive, rest = os.path.splitdrive(path.replace(os.path.sep, "/"))
    # To make, brackets are a pattern if some file matches. Escaped, they make ninja always rebuild.
    matches_another = bool(set(glob.glob(path)) - {path})
    special = r"([ #:\[*?])" if matches_another else "([ #:])"
    return drive + re.sub(special, r"\\\1", rest).replace("$", "$$")
