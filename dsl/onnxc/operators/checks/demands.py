"""The words in which checks state their demands, and the messages that these give."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.diagnostics import listed, quoted
from onnxc.ir import sizes
from onnxc.ir.types import Dim, Shape, Type, differ, spell_dim
from onnxc.operators import choices
from onnxc.operators.operation import Mismatch, Use, operand, operand_name
from onnxc.operators.signature import parameter_at


def product(*dims: Dim) -> Dim:
    return sizes.product_of(dims)


def total(*dims: Dim) -> Dim:
    return sizes.sum_of(dims)


def exceeds(first: Dim, second: Dim) -> bool:
    return isinstance(first, int) and isinstance(second, int) and first > second


def spell_shape(shape: Sequence[Dim]) -> str:
    return f"[{','.join(map(spell_dim, shape))}]"


class Node(Use):
    """A use under check. An omitted input, or one of unknown rank, meets every demand."""

    __slots__ = ("results", "warning")

    def __init__(self, use: Use, results: Sequence[Type]) -> None:
        super().__init__(use.operation, use.signature, use.inputs, use.outputs)
        self.results = results
        self.warning: Mismatch | None = None

    def only_in_runtime(self) -> _Warning:
        """Demands in this block are onnxruntime's alone, and so give warnings."""
        return _Warning(self, "onnxruntime's ")

    def tolerated(self, is_tolerated: bool = True) -> _Warning:
        """Demands in this block give warnings, since onnxruntime may run what breaks them."""
        return _Warning(self, "" if is_tolerated else None)

    def raise_warning(self) -> None:
        if warning := self.warning:
            raise Mismatch(warning.code, warning.message, warning.help, self.results)

    def has(self, index: int) -> bool:
        return self.input(index).kind != "absent"

    def rank(self, index: int) -> int | None:
        shape = self.shape(index)
        return None if shape is None else len(shape)

    def count(self, index: int) -> int | None:
        """The number of an input's elements."""
        shape = self.shape(index)
        count = None if shape is None else product(*shape)
        return count if isinstance(count, int) else None

    def size(self, index: int, axis: int) -> Dim:
        shape = self.shape(index) or ()
        return shape[axis] if -len(shape) <= axis < len(shape) else None

    def dims(self, index: int, rank: int) -> Shape:
        """The sizes of an input that must have this rank."""
        self.need_rank(index, rank)
        return self.shape(index) or (None,) * rank

    def wrong_input(self, index: int, wanted: str, help: str | None = None) -> Mismatch:
        name = quoted(parameter_at(self.signature.inputs, index).name)
        message = f"{self.name} takes {name} {wanted}, not {operand(index)}"
        return Mismatch("shape_mismatch", message, help)

    def wrong_attribute(self, name: str, wanted: str) -> Mismatch:
        value = self.attribute(name)
        if value is None:
            return Mismatch("missing_attribute", f"{self.name} needs {quoted(name)} here")
        spelt = f"is {list(value) if isinstance(value, tuple) else value!r}"
        spelt = spelt if len(spelt) < 60 else f"has {len(value)} entries"
        return Mismatch("bad_attribute", f"{self.name}'s {name} {spelt}, but must {wanted}")

    def need_rank(self, index: int, *ranks: int) -> None:
        if self.rank(index) not in (None, *ranks):
            wanted = f"of rank {listed(map(str, ranks), 'or')}"
            raise self.wrong_input(index, "as a scalar" if ranks == (0,) else wanted)

    def need_vector(self, index: int) -> None:
        if self.rank(index) not in (None, 1):
            help = f"write [{operand_name(index)}]" if self.rank(index) == 0 else None
            raise Mismatch("needs_vector", self.wrong_input(index, "as a vector").message, help)

    def need_least_rank(self, index: int, least: int) -> None:
        if exceeds(least, self.rank(index)):
            raise self.wrong_input(index, f"of rank {least} or more")

    def need_shape(self, index: int, meaning: str, *shape: Dim) -> None:
        """`meaning` names the sizes, as in "batch, 4 * hidden_size"."""
        given = self.shape(index)
        if given is not None and (len(given) != len(shape) or any(map(differ, given, shape))):
            raise self.wrong_input(index, f"of shape {spell_shape(shape)}", f"it is [{meaning}]")

    def need_shape_of(self, index: int, other: int) -> None:
        given, wanted = self.shape(index), self.shape(other)
        if given is None or wanted is None:
            return
        if len(given) != len(wanted) or any(map(differ, given, wanted)):
            raise self.wrong_input(index, f"of the shape of {operand(other)}")

    def need_to_spread(self, index: int, meaning: str, *shape: Dim) -> None:
        """That an input broadcasts to a shape without changing it."""
        given = self.shape(index) or ()
        pairs = zip(reversed(given), reversed(shape), strict=False)
        if len(given) > len(shape) or any(a != 1 and differ(a, b) for a, b in pairs):
            wanted = f"that broadcasts to {spell_shape(shape)}"
            raise self.wrong_input(index, wanted, f"that is [{meaning}]")

    def need_one_element(self, index: int) -> None:
        if any(differ(dim, 1) for dim in self.shape(index) or ()):
            raise self.wrong_input(index, "as a single value")

    def need_scalar(self, *indices: int) -> None:
        """A list of one will do."""
        for index in indices:
            self.need_one_element(index)
            self.need_rank(index, 0, 1)

    def divided(self, index: int, size: Dim, attribute: str) -> Dim:
        """A size of an input, divided by an attribute that must divide it."""
        self.need_at_least(attribute, 1)
        parts = self.attribute(attribute)
        if isinstance(size, int) and parts and size % parts:
            message = (
                f"{self.name} cannot divide {size} in {operand(index)} by {attribute} = {parts}"
            )
            raise Mismatch("shape_mismatch", message)
        return sizes.floor_divide(size, parts)

    def need_attribute(self, name: str) -> None:
        if self.attribute(name) is None:
            raise self.wrong_attribute(name, "be given")

    def need_among(self, name: str, *values: int) -> None:
        if self.attribute(name) not in (None, *values):
            raise self.wrong_attribute(name, f"be {listed(map(str, values), 'or')}")

    def need_at_least(self, name: str, least: int) -> None:
        value = self.attribute(name, ())
        if isinstance(value, tuple) and min(value, default=least) < least:
            raise self.wrong_attribute(name, f"hold nothing below {least}")
        if not isinstance(value, tuple) and value < least:
            raise self.wrong_attribute(name, f"be {least} or more")

    def need_known_word(self, name: str) -> None:
        """For the attributes in which onnxruntime takes an unknown word for some default."""
        words = choices.choices_for(self.signature, name, self.operation.opset)
        if (word := self.attribute(name)) not in (None, *words):
            message = f"{quoted(word)} is not a value of {self.name}'s {quoted(name)}"
            with self.tolerated():
                raise Mismatch(
                    "bad_attribute", message, f"it may be {listed(map(quoted, words), 'or')}"
                )


class _Warning:
    """A block whose first mismatch is kept as a warning, so that a later error still shows."""

    def __init__(self, node: Node, prefix: str | None) -> None:
        self._node, self._prefix = node, prefix

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, raised: object, traceback: object) -> bool:
        if self._prefix is None or not isinstance(raised, Mismatch):
            return False
        if self._node.warning is None:
            message = raised.message
            if self._prefix and message.startswith(f"{self._node.name}'s"):
                message += " for onnxruntime"
            else:
                message = self._prefix + message
            self._node.warning = Mismatch(raised.code, message, raised.help)
        return True
