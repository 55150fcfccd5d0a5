"""`typing.NamedTuple` without its checks of annotations, which take a tenth of a small job."""

from __future__ import annotations

import typing
from collections import namedtuple
from types import GenericAlias


class _Record(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, typing.Any]) -> typing.Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        fields = list(body["__annotations__"])
        defaults = [body.pop(field) for field in fields if field in body]
        record = namedtuple(name, fields, defaults=defaults, module=body["__module__"])  # type: ignore[misc]
        for key, value in body.items():
            setattr(record, key, value)
        record.__class_getitem__ = classmethod(GenericAlias)  # type: ignore[method-assign,assignment]
        return record


if typing.TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:
    NamedTuple = _Record("NamedTuple", (), {})
