"""What the checker knows of a value."""

from __future__ import annotations

from functools import lru_cache

from onnxc.ir.sizes import Dim as Dim
from onnxc.ir.sizes import least
from onnxc.support.records import NamedTuple
from onnxc.syntax.strings import spell_name
from onnxc.tensors.elements import element_name

Shape = tuple[Dim, ...]
# An element of a small tensor. One that was taken from a shape may be symbolic or unknown.
Datum = int | float | str | None

# The elements of larger tensors are not followed: no shape is computed from them.
MOST_KNOWN_INTEGERS = 256
MOST_KNOWN_FLOATS = 8
# A Gather of a tensor by itself doubles its rank, so a higher one than this is unknown.
HIGHEST_RANK = 256
# At the start of a shape in a rule's signature.
ANY_AXES = "..."


class Type(NamedTuple):
    """`kind` is "tensor", "sparse_tensor", "seq", "optional", "map", "opaque" or a marker's.

    `element` is 0 if unknown, and is a map's key. `shape` is None for an unknown rank; an opaque
    type keeps its domain and name there. `inner` is what a container holds. `data` is the elements
    in row order, where they are known.
    """

    kind: str
    element: int = 0
    shape: Shape | None = None
    inner: Type | None = None
    data: tuple[Datum, ...] | None = None

    @property
    def is_known(self) -> bool:
        """Whether enough is known to write the type in a model."""
        if self.kind in ("tensor", "sparse_tensor"):
            return self.element != 0
        return self.kind == "opaque" or (self.inner is not None and self.inner.is_known)

    @property
    def integers(self) -> tuple[int, ...] | None:
        """The elements, if all are known integers."""
        if self.data is None or not all(isinstance(datum, int) for datum in self.data):
            return None
        return self.data  # type: ignore[return-value]

    @property
    def is_never_negative(self) -> bool:
        """Of integers: by their type, or since they are known, if only as sizes."""
        if element_name(self.element).startswith("uint"):
            return True
        return self.data is not None and all(
            not isinstance(each, float) and least(each) >= 0 for each in self.data
        )

    def without_data(self) -> Type:
        return self if self.data is None else Type(*self[:4])

    def without_shape(self) -> Type:
        if self.kind == "opaque":
            return self
        return Type(self.kind, self.element, None, self.inner and self.inner.without_shape())

    def __str__(self) -> str:
        if self.kind in ("tensor", "sparse_tensor"):
            dims = ",".join(map(spell_dim, self.shape or ()))
            element = element_name(self.element) if self.element else "tensor"
            tensor = element if self.shape == () else f"{element}[{dims}]"
            return tensor if self.kind == "tensor" else f"sparse_tensor({tensor})"
        if self.kind == "opaque":
            return f"opaque({','.join(map(str, self.shape or ()))})"
        if self.inner is None:
            return "unknown"
        key = f"{element_name(self.element)}," if self.kind == "map" else ""
        return f"{self.kind}({key}{self.inner})"


UNKNOWN = Type("unknown")
# An omitted optional input.
ABSENT = Type("absent")
# A value whose mistake has been reported. Nothing that uses it is checked.
POISONED = Type("poisoned")


def tensor(element: int, shape: Shape | None = None, data: tuple[Datum, ...] | None = None) -> Type:
    return Type("tensor", element, shape, None, data)


def spell_dim(dim: Dim) -> str:
    if dim is None or dim is ANY_AXES:
        return dim or "?"
    return spell_name(dim) if isinstance(dim, str) else str(dim)


@lru_cache(maxsize=8192)
def declared_dim(dim: Dim) -> Dim:
    """Exporters have several ways to say "unknown", none of which names one size."""
    if isinstance(dim, int):
        return dim if dim >= 0 else None
    return None if dim in ("", "?", "None", "-1", "*", "unk") else dim


def is_fixed(shape: Shape | None) -> bool:
    """Whether every size is a number."""
    return shape is not None and set(map(type, shape)) <= {int}


def differ(first: Dim, second: Dim) -> bool:
    return first != second and isinstance(first, int) and isinstance(second, int)


def merged(declared: Type, inferred: Type) -> Type | None:
    """All that two accounts of one value say, or None if they contradict each other."""
    if declared == inferred or declared.kind == "unknown" or inferred.kind == "poisoned":
        return inferred
    if inferred.kind in ("unknown", "absent") or declared.kind == "poisoned":
        return declared
    elements = declared.element, inferred.element
    if declared.kind != inferred.kind or (all(elements) and elements[0] != elements[1]):
        return None
    inner = declared.inner and merged(declared.inner, inferred.inner or UNKNOWN)
    if declared.inner and not inner:
        return None
    shape = inferred.shape if declared.shape is None else declared.shape
    if declared.shape is not None and inferred.shape is not None and shape != inferred.shape:
        if len(declared.shape) != len(inferred.shape) or any(
            map(differ, shape or (), inferred.shape)
        ):
            return None
        # A declared symbol only names a size; an inferred one ties it to the inputs.
        shape = tuple(map(better_dim, inferred.shape, declared.shape))
    return Type(declared.kind, max(elements), shape, inner, inferred.data)


def better_dim(first: Dim, second: Dim) -> Dim:
    return second if first is None or isinstance(second, int) else first


def either(first: Type, second: Type) -> Type | None:
    """What holds of a value that is one of two, or None if they differ in more than shape."""
    if first == second and first.kind == "tensor" and first.data is None:
        return first
    common = merged(first.without_shape(), second.without_shape())
    if common is None or first.kind != second.kind:
        return common
    if first.inner and second.inner:
        return common._replace(inner=either(first.inner, second.inner))
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return common
    pairs = zip(first.shape, second.shape, strict=True)
    return common._replace(shape=tuple(a if a == b else None for a, b in pairs))


def constraint_of(type: Type) -> str | None:
    """The type as ONNX's signatures spell it, such as `seq(tensor(float))`; None if unknown."""
    if not type.is_known:
        return None
    if type.kind == "opaque":
        return str(type)
    if type.inner is None:
        return f"{type.kind}({element_name(type.element)})"
    key = f"{element_name(type.element)}," if type.kind == "map" else ""
    return f"{type.kind}({key}{constraint_of(type.inner)})"
