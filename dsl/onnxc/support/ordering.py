"""Depth-first topological order."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def post_order(roots: Sequence[T], needs: Callable[[T], Sequence[T]]) -> list[T]:
    """Each item after those that it needs, and otherwise as given. A cycle is cut where it closes.

    `graphlib` would not keep the given order, and a chain may be too long for recursion.
    """
    order, opened = list[T](), set[T]()
    pending = [(each, False) for each in reversed(roots)]
    while pending:
        item, is_ready = pending.pop()
        if is_ready:
            order.append(item)
        elif item not in opened:
            opened.add(item)
            pending += [(item, True), *((each, False) for each in reversed(needs(item)))]
    return order
