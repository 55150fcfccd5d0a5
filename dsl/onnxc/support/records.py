"""`typing.NamedTuple` for a quick start: making a hundred of those takes a fifth of a small job.

It checks no annotations, and compiles one constructor for each number of fields.
"""

from __future__ import annotations

import typing
from collections import namedtuple
from functools import cache
from types import FunctionType, GenericAlias
from typing import Any


@cache
def _template(count: int) -> Any:
    return namedtuple("Template", [f"field{index}" for index in range(count)])


class _Methods(tuple[Any, ...]):
    __slots__ = ()
    _fields: tuple[str, ...]
    _positions: dict[str, int]
    _make: Any = classmethod(tuple.__new__)

    def _replace(self, /, **changes: Any) -> Any:
        values = list(self)
        for name, value in changes.items():
            values[self._positions[name]] = value
        return tuple.__new__(type(self), values)

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"{type(self).__name__}({fields})"


class _Record(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        fields = tuple(body["__annotations__"])
        template = _template(len(fields))
        code = template.__new__.__code__.replace(co_varnames=("_cls", *fields))
        defaults = tuple(body[field] for field in fields if field in body)
        body |= {field: getattr(template, f"field{index}") for index, field in enumerate(fields)}
        body |= {
            "__new__": FunctionType(code, template.__new__.__globals__, "__new__", defaults),
            "__slots__": (),
            "__match_args__": fields,
            "__class_getitem__": classmethod(GenericAlias),
            "_fields": fields,
            "_positions": {field: index for index, field in enumerate(fields)},
        }
        return type(name, (_Methods,), body)


if typing.TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:
    NamedTuple = _Record("NamedTuple", (), {})

# Makes a record from a tuple of all its fields, without the call that its own constructor costs.
make = tuple.__new__
