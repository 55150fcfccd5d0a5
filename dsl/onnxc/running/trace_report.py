"""A trace as text: each value under the line that computes it."""

from __future__ import annotations

from collections.abc import Iterator

from onnxc.diagnostics import shorten
from onnxc.diagnostics.render import printable
from onnxc.ir.graph import Node
from onnxc.ir.origins import Site, site_of
from onnxc.running import arrays
from onnxc.running.tracing import Trace, TraceEntry
from onnxc.support import limits

_SHOWN_ELEMENTS = 12
_SHOWN_TURNS = 5


def lines(trace: Trace) -> Iterator[str]:
    """A long loop shows its first turns, and those with the first oddity or with the failure."""
    firsts = _first_oddities(trace)
    notable = [*firsts.values(), *trace.steps[-1:]] if trace.failure else firsts.values()
    kept = {step.turns[:length] for step in notable for length in range(len(step.turns) + 1)}
    heading, is_hiding = None, False
    for step in trace.steps:
        if max(step.turns, default=0) >= _SHOWN_TURNS and step.turns not in kept:
            if not is_hiding:
                yield f"{'':>5} |     ... (-o saves every turn)"
            is_hiding = True
            continue
        is_hiding, site = False, _site(step)
        if _is_plumbing(step, site) and not any(step is each for each in firsts.values()):
            continue
        if site and heading != (site.source, _line(site), step.turns):
            heading = site.source, _line(site), step.turns
            text = site.source.excerpt(site.source.line_span(_line(site)))
            yield f"{_line(site):>5} | {'  ' * step.depth}{_one_line(text)}"
        marks = "".join(f"   <-- first {what}" for what, first in firsts.items() if first is step)
        yield f"{'':>5} |     {'  ' * step.depth}{_row(step, site)}{marks}"


def conclusion(trace: Trace) -> str:
    rows = []
    if trace.is_cut:
        limit = f"{limits.TRACED_BODIES:,}"
        rows.append(f"some bodies are not traced: they do not run alone, or are past {limit}")
    for what, step in _first_oddities(trace).items():
        place = ", an input"
        if step.node:
            site = _site(step)
            place = f", from {step.node.op.name}"
            place += f" at {site.source.name}:{_line(site)}" if site else ""
        rows.append(_one_line(f"the first {what} is in {_title(step, _site(step))}{place}"))
    return "".join(f"{row}\n" for row in rows)


def _first_oddities(trace: Trace) -> dict[str, TraceEntry]:
    """The first NaN, and before it the first infinity, which is often its cause.

    One that is written as a literal is meant.
    """
    found: dict[str, TraceEntry] = {}
    for step in trace.steps:
        what = arrays.oddity(step.value)
        is_written = what and step.node and _is_literal(step.node, _site(step))
        if what and (what == "NaN" or not is_written):
            found.setdefault(what, step)
            if what == "NaN":
                break
    return found


def _site(step: TraceEntry) -> Site | None:
    with limits.room_to_work:
        return site_of(step.node.origin) if step.node else None


def _line(site: Site) -> int:
    return site.source.position(site.place.start)[0]


def _is_generated(step: TraceEntry, site: Site) -> bool:
    return "__" in step.name and step.name not in site.source.text


def _is_plumbing(step: TraceEntry, site: Site | None) -> bool:
    """A literal, or a copy that a block needs."""
    if not (site and step.node and _is_generated(step, site)):
        return False
    return _is_literal(step.node, site) or step.node.op.standard_name == "Identity"


def _is_literal(node: Node, site: Site | None) -> bool:
    return node.op.standard_name == "Constant" or (site is not None and site.literal is not None)


def _title(step: TraceEntry, site: Site | None) -> str:
    """A generated name means nothing to a reader, so its target or its expression stands for it."""
    title = step.name
    if site and _is_generated(step, site):
        stem = step.name.partition("__")[0]
        is_assigned = any(each.value == stem for each in site.targets)
        title = stem if is_assigned else shorten(site.source.excerpt(site.place))
    return f"{title} (turn {', '.join(map(str, step.turns))})" if step.turns else title


def _row(step: TraceEntry, site: Site | None) -> str:
    values, span = arrays.shown(step.value, _SHOWN_ELEMENTS), arrays.range_text(step.value)
    row = f"{_one_line(_title(step, site))}: {arrays.type_text(step.value)} = {_one_line(values)}"
    return f"{row}   range {span}" if span else row


def _one_line(text: str) -> str:
    return printable(shorten(" ".join(text.split()), 200))
