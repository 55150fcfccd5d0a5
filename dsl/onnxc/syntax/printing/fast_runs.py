"""Fast path: prints runs of plain nodes and declarations without laying out each."""

from __future__ import annotations

from collections.abc import Callable

from onnxc.syntax import ast
from onnxc.syntax.printing.layout import (
    INDENT,
    WIDTH,
    Block,
    LongTexts,
    Parts,
    bracketed,
    fit,
    flat,
    labelled,
)


class RunLines(Block):
    __slots__ = ("_head_parts", "_heads", "_long_texts", "_run")

    def __init__(
        self,
        run: ast.NodeRun,
        head_parts: Callable[[ast.Call], Parts],
        heads: dict[str, str],
        long_texts: LongTexts,
    ) -> None:
        """`heads` keeps the flat text of each head from run to run."""
        self.flat, self.opener = None, ""
        self._run = run
        self._head_parts = head_parts
        self._heads = heads
        self._long_texts = long_texts

    def broken(self, indent: str) -> str:
        _, _, labels, all_outputs, all_heads, all_inputs, calls, _ = self._run
        heads, room, newline = self._heads, WIDTH - len(indent), f"\n{indent}"
        lines = []
        for label, outputs, head, inputs in zip(labels, all_outputs, all_heads, all_inputs):  # noqa: B905
            call = heads.get(head)
            if call is None:
                call = heads[head] = flat(self._head_parts(calls[head])) or " " * WIDTH
            if "," in outputs:
                outputs = ", ".join(map(str.strip, outputs.split(",")))
            names = inputs.replace(",", " ").split() if "," in inputs else None
            if names:
                inputs = ", ".join(names)
            line = f"{outputs} = {call}({inputs})"
            if len(line) > room:
                if not inputs or len(outputs) + len(call) + 4 > room:
                    lines.append(self._in_general(label, outputs, head, inputs, indent))
                    continue
                inner = newline + INDENT
                inputs = f",{inner}".join(names) if names else inputs
                line = f"{outputs} = {call}({inner}{inputs}{newline})"
            if label:
                gap = " " if len(label) + len(line) + 3 <= room else newline
                line = f"[{label}]{gap}{line}"
            lines.append(line)
        return self._long_texts.joined(newline, lines)

    def _in_general(self, label: str, outputs: str, head: str, inputs: str, indent: str) -> str:
        arguments = bracketed("()", [[name] for name in inputs.split(", ") if name])
        parts = [f"{outputs} = ", *self._head_parts(self._run.calls[head]), arguments]
        return fit(labelled(label, parts), indent)


class DeclarationLines(Block):
    """A list with no comments in it, which is too long for one line."""

    __slots__ = ("_closer", "_items", "_long_texts")

    def __init__(
        self,
        brackets: str,
        declarations: ast.Declarations,
        parts_of: Callable[[ast.Declaration | ast.Family], Parts],
        long_texts: LongTexts,
    ) -> None:
        self._long_texts = long_texts
        self.flat, self.opener, self._closer = None, brackets[0], brackets[1]
        self._items = [
            each if isinstance(each, ast.DeclarationRun) else parts_of(each)
            for each in declarations.items
            if not isinstance(each, ast.Broken)
        ]

    def broken(self, indent: str) -> str:
        inner, last = indent + INDENT, self._items[-1]
        lines: list[str] = []
        for each in self._items:
            if isinstance(each, ast.DeclarationRun):
                types = "\n".join(each.types).replace(", ", ",").replace(",", ", ").split("\n")
                lines += map(" ".join, zip(types, each.names, strict=True))
            else:
                lines.append(fit(each, inner, each is not last))
        joined = self._long_texts.joined(f",\n{inner}", lines)
        return f"{self.opener}\n{inner}{joined}\n{indent}{self._closer}"
