"""Writes the body of the main graph or of one def."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from onnxc.analysis.scopes import Path
from onnxc.decompile import expressions, families, literals, naming
from onnxc.decompile.expressions import assignment
from onnxc.decompile.flow import Body, Fixed, Literal, Operand, Setting, Step, Value, Weight
from onnxc.decompile.headings import heading_of
from onnxc.decompile.outline import Definition, Outline, family_indices
from onnxc.decompile.repeats import Group
from onnxc.decompile.source_map import Mark
from onnxc.decompile.weights import Layout
from onnxc.lift.context import Lifting, bare, items
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.printer import print_expression
from onnxc.syntax.printing.layout import INDENT, WIDTH

# What is left of a line for `name = `.
_NAME_ROOM = 14
# An operand that is shorter than this is no easier to read for having a name.
_WORTH_A_NAME = 18
_MOST_NAMED = 4
_DEEPEST_CALLS = 3
_OMITTED = ast.Name(0, 0, '""', "")


class Tree(NamedTuple):
    root: ast.Name
    layout: Layout

    def read(self, weight: Weight) -> ast.Expression:
        return expressions.member(
            self.root, self.layout.paths[weight] + ("T",) * weight.is_transposed
        )


class _Pending(NamedTuple):
    """A value that has no name so far. `depth` counts the calls that are nested in it."""

    syntax: ast.Expression
    width: int
    depth: int
    stem: str
    mark: Mark


class Writer:
    """`known` has the values that can be written without computing anything."""

    def __init__(
        self,
        outline: Outline,
        lifting: Lifting,
        namer: naming.Namer,
        tree: Tree | None,
        stem_of: Callable[[Group], str],
    ) -> None:
        self._outline, self._lifting, self._namer, self._tree = outline, lifting, namer, tree
        self._stem_of = stem_of
        self.known: dict[Value, ast.Expression] = {}
        self.parameters: dict[Setting, str] = {}
        # The def whose body this is, which is not to be written as a call of itself.
        self.example: Group | None = None
        self.marks: list[Mark] = []
        self._pending: dict[Value, _Pending] = {}
        self._targets: dict[Value, ast.Name] = {}
        self._stems: dict[Value, str] = {}
        self._reads: Counter[Value] = Counter()
        self._lines: list[ast.Statement] = []
        self._indent = 1
        self._index: ast.Name | None = None

    def body(
        self, units: list[Group], results: Sequence[Value], names: Sequence[ast.Name]
    ) -> list[ast.Statement]:
        self._count(units, None)
        return self._assigning(units, results, names)

    def _count(self, units: list[Group], block: Body | None) -> None:
        """A value is written in its reader's place only if it counts as read once."""
        for unit in units:
            for slot, value in enumerate(self._values_of(unit)):
                is_repeated = self._is_loop(unit) and slot != unit.pattern.carried
                self._reads[value] += 2 if is_repeated or _is_outside(value, block) else 1
            for inner in unit.root.blocks.values():
                self._count(self._outline.units_of(inner), inner)
                for value in inner.results:
                    self._reads[value] += 2 if _is_outside(value, inner) else 1

    def _assigning(
        self, units: list[Group], results: Sequence[Value], names: Sequence[ast.Name]
    ) -> list[ast.Statement]:
        """Statements that leave the results in these names."""
        made = {each for unit in units for each in unit.outputs}
        for value, name in zip(results, names, strict=True):
            if value in made:
                self._targets.setdefault(value, name)
        with self._block() as lines:
            self._write_all(units)
            done = set()
            for value, name in zip(results, names, strict=True):
                if self.known.get(value) != name and name not in done:
                    lines.append(assignment([name], self._take(value)))
                done.add(name)
        return lines

    @contextmanager
    def _block(self) -> Iterator[list[ast.Statement]]:
        outer, self._lines = self._lines, []
        self._indent += 1
        yield self._lines
        self._indent -= 1
        self._lines = outer

    def _is_call(self, unit: Group) -> bool:
        return unit.pattern in self._outline.definitions and unit is not self.example

    def _is_loop(self, unit: Group) -> bool:
        return unit.pattern in self._outline.loops and not self._is_call(unit)

    def _values_of(self, unit: Group) -> list[Value]:
        return unit.inputs if unit.parts or self._is_call(unit) else unit.root.values

    def _write_all(self, units: list[Group]) -> None:
        for unit in units:
            step = unit.root
            if self._is_loop(unit):
                self._static_for(unit)
            elif step.form == "if":
                self.marks.append(Mark(unit, self._if(step, self._stem_of(unit))))
            elif step.form == "loop":
                self.marks.append(Mark(unit, self._loop(step, step.blocks["body"])))
            else:
                self._expression(unit)

    # ---- Values

    def _peek(self, operand: Operand) -> ast.Expression:
        if operand is None:
            return _OMITTED
        if isinstance(operand, Setting):
            name = self.parameters.get(operand)
            return ast.Reference(0, 0, bare(name)) if name else literals.expression_of(operand)
        if isinstance(operand, Fixed):
            return operand.syntax
        if isinstance(operand, Literal):
            return literals.alone(operand.tensor)
        if operand in self._pending:
            return self._pending[operand].syntax
        if operand in self.known:
            return self.known[operand]
        assert self._tree is not None and isinstance(operand, Weight)
        return self._tree.read(operand)

    def _take(self, operand: Operand) -> ast.Expression:
        syntax = self._peek(operand)
        self._pending.pop(operand, None)  # type: ignore[arg-type]
        return syntax

    def _name(self, value: Value | None, stem: str) -> ast.Name:
        if value is None:
            return _OMITTED
        if value not in self._targets and not self._reads[value]:
            return bare(self._namer.unused())
        own = "" if self.example else naming.own_name(value)
        name = self.known[value] = self._targets.get(value) or self._fresh(own or stem, value.name)
        return name

    def _fresh(self, stem: str, own: str = "") -> ast.Name:
        return bare(self._namer.new(stem, own))

    def _spill(self, value: Value) -> None:
        pending = self._pending.pop(value)
        self._lines.append(assignment([self._name(value, pending.stem)], pending.syntax))

    def _expression(self, unit: Group) -> None:
        step, values = unit.root, self._values_of(unit)
        stem = self._stem(unit, values)
        nesting = int(self._is_call(unit) or step.form == "call")
        for value in values:
            pending = self._pending.get(value)
            if pending and (pending.depth + nesting > _DEEPEST_CALLS or step.blocks):
                self._spill(value)
        syntax, width = self._fitted(unit, [each for each in values if each in self._pending])
        inner = [self._pending.pop(each) for each in values if each in self._pending]
        mark = Mark(unit, syntax, [each.mark for each in inner], self._is_call(unit))
        self.marks.append(mark)
        result = unit.outputs[0] if len(unit.outputs) == 1 else None
        if result and self._reads[result] == 1 and result not in self._targets and not step.blocks:
            depth = max((each.depth for each in inner), default=0) + nesting
            self._pending[result] = _Pending(syntax, width, depth, stem, mark)
        else:
            names = [self._name(each, self._output_stem(unit, each, stem)) for each in unit.outputs]
            self._lines.append(assignment(names, syntax))

    def _output_stem(self, unit: Group, value: Value | None, stem: str) -> str:
        if unit.outputs is unit.root.outputs or not (value and value.step):
            return naming.output_name(value, stem)
        noun = naming.noun_of(value.step)
        return stem if value is unit.outputs[0] and not naming.is_telling(noun) else noun

    def _stem(self, unit: Group, values: list[Value]) -> str:
        """A value that is only rearranged keeps the name that a module gave it."""
        stem = self._stem_of(unit)
        is_rearranged = not unit.parts and unit.root.op.name in naming.REARRANGING
        if is_rearranged and values and not naming.is_telling(stem) and naming.is_noun(stem):
            earlier = self._stems.get(values[0], "")
            stem = earlier if earlier and not naming.is_noun(earlier) else stem
        self._stems.update((each, stem) for each in unit.outputs if each)
        return stem

    def _fitted(self, unit: Group, unnamed: list[Value]) -> tuple[ast.Expression, int]:
        """Names the widest operands, until the rest fits a line."""
        targets = [self._targets[each].text for each in unit.outputs if each in self._targets]
        room = WIDTH - len(INDENT) * (self._indent - 1)
        room -= len(", ".join(targets) + " = ") if targets else _NAME_ROOM
        unnamed.sort(key=lambda each: self._pending[each].width)
        # Of many operands, all that are wide are named at once, rather than measured again.
        while len(unnamed) > _MOST_NAMED and self._pending[unnamed[-1]].width >= _WORTH_A_NAME:
            self._spill(unnamed.pop())
        while True:
            syntax = self._call(unit) if self._is_call(unit) else self._step(unit.root)
            width = WIDTH if unit.root.blocks else len(print_expression(syntax))
            if width <= room or not unnamed:
                return syntax, width
            widest = self._pending[unnamed[-1]].width
            if widest < _WORTH_A_NAME and (len(unnamed) > _MOST_NAMED or width > 2 * room):
                return syntax, width
            self._spill(unnamed.pop())

    def _step(self, step: Step) -> ast.Expression:
        operands = list(map(self._peek, step.operands))
        if step.form == "list":
            return ast.Array(0, 0, operands)
        if step.form == "index":
            return expressions.indexed(step.layout, operands)
        if step.form != "call":
            return expressions.operation(step.form, operands)
        while operands and operands[-1] is _OMITTED:
            operands.pop()
        attributes = [
            expressions.attribute(each.name, literals.as_value(self._peek(each)))
            if isinstance(each, Setting)
            else each
            for each in step.attributes
            if not isinstance(each, Setting) or not each.is_default or each in self.parameters
        ]
        attributes += [
            expressions.attribute(name, self._subgraph(body)) for name, body in step.blocks.items()
        ]
        op = step.op
        return expressions.call(op.name, operands, attributes, op.domain, op.overload)

    # ---- Defs

    def _tree_of(self, unit: Group) -> ast.Expression | None:
        if self._tree is None or unit not in self._tree.layout.paths:
            return None
        return expressions.member(self._tree.root, self._tree.layout.paths[unit])

    def _call(self, unit: Group) -> ast.Expression:
        definition, settings = self._outline.definitions[unit.pattern], unit.settings()
        given = [self._argument(settings[each.places[0]]) for each in definition.parameters]
        tree = self._tree_of(unit)
        weights = [tree] if tree else list(map(self._peek, unit.weights()))
        inputs = definition.arguments(list(map(self._peek, unit.inputs)), _owner)
        return _call_of(definition, [*inputs, *weights], given)

    def _argument(self, setting: Setting) -> ast.Expression:
        return self._peek(setting) if setting in self.parameters else literals.as_argument(setting)

    def _static_for(self, loop: Group) -> None:
        first, second, carried, result = *loop.parts[:2], loop.pattern.carried, loop.outputs[0]
        assert carried is not None and result is not None
        definition = self._outline.definitions[first.pattern]
        state = self._targets.get(result)
        state = self.known[result] = state if state and not result.member else self._fresh("h")
        self._lines.append(assignment([state], self._take(first.inputs[carried])))
        index = self._index = self._index or self._fresh("i")
        inputs = [
            state
            if slot == carried
            else self._peek(own)
            if own is next_one
            else families.written(own.member, index)
            for slot, (own, next_one) in enumerate(zip(first.inputs, second.inputs, strict=True))
        ]
        arguments = definition.arguments(inputs, _owner)
        indices = family_indices(loop) or range(len(loop.parts))
        if self._tree and (tree := self._tree_of(loop)):
            indices, ending = (
                self._tree.layout.indices[loop],
                self._tree.layout.endings.get(loop, ()),
            )
            arguments.append(expressions.member(expressions.subscripted(tree, [index]), ending))
        self.known |= {each: self._targets[each] for each in loop.outputs[1:] if each}
        members = [member_name(each.member, index) for each in first.outputs[1:] if each]
        settings, given = [each.settings() for each in loop.parts], []
        for parameter in definition.parameters:
            turns = [self._argument(each[parameter.places[0]]) for each in settings]
            is_same = all(each == turns[0] for each in turns)
            given.append(turns[0] if is_same else expressions.by_turn(turns, indices, index))
        call = _call_of(definition, arguments, given)
        self.marks.append(Mark(loop, call))
        turn = assignment([state, *members], call)
        self._lines.append(
            ast.For(0, 0, True, index, expressions.range_of(indices), None, items([turn]))
        )

    # ---- Subgraphs

    def _subgraph(self, body: Body) -> ast.Graph:
        for value in (*body.inputs, *body.declared):
            self.known[value] = self._fresh(naming.own_name(value) or "item", value.name)
        names = [self._fresh(naming.own_name(each) or "result", each.name) for each in body.results]
        heading = heading_of(body, self._lifting, self.known, names)
        self._indent += 1
        lines = self._assigning(self._outline.units_of(body), body.results, names)
        self._indent -= 1
        return heading._replace(body=items(lines))

    def _if(self, step: Step, stem: str) -> ast.If:
        condition = self._take(step.operands[0])
        self._reads.update(each for each in step.outputs if each)
        names = [self._name(each, stem) for each in step.outputs]
        then, otherwise = (
            self._assigning(self._outline.units_of(body), body.results, names)
            for body in (step.blocks["then_branch"], step.blocks["else_branch"])
        )
        only = otherwise[0] if len(otherwise) == 1 else None
        orelse = only if isinstance(only, ast.If) else items(otherwise)
        self._lines.append(statement := ast.If(0, 0, False, condition, items(then), orelse))
        return statement

    def _loop(self, step: Step, body: Body) -> ast.For:
        count, condition, *firsts = step.operands
        turn, going, *carried = body.inputs
        self._reads.update(each for each in step.outputs if each)
        names = [self._name(each, "state") for each in step.outputs[: len(carried)]]
        stacks = [self._name(each, "stacked") for each in step.outputs[len(carried) :]]
        flag = self._fresh("going") if condition else None
        if flag:
            names, firsts, carried = [flag, *names], [condition, *firsts], [going, *carried]
        for name, first, value in zip(names, firsts, carried, strict=True):
            self._lines.append(assignment([name], self._take(first)))
            self.known[value] = name
        index = iterable = None
        if count is not None:
            iterable = expressions.call("range", [self._take(count)])
            index = self.known[turn] = self._fresh("turn")
        with self._block() as lines:
            self._write_all(self._outline.units_of(body))
            ends = list(map(self._take, body.results))
            yielded = zip(stacks, ends[len(names) :], strict=True)
            lines += [ast.Yield(0, 0, name, value) for name, value in yielded]
            self._assign_at_once(names, ends[: len(names)])
        self._lines.append(statement := ast.For(0, 0, False, index, iterable, flag, items(lines)))
        return statement

    def _assign_at_once(self, names: list[ast.Name], values: list[ast.Expression]) -> None:
        """Each value is of the turn that ends, so it must not see another's new one."""
        assigned: set[str] = set()
        for at, name in enumerate(names):
            if assigned & expressions.names_in(values[at]):
                following = self._fresh(f"next_{naming.snake(name.value)}")
                self._lines.append(assignment([following], values[at]))
                values[at] = following
            assigned.add(name.value)
        self._lines += [assignment([a], b) for a, b in zip(names, values, strict=True)]


def member_name(member: Path, index: ast.Name | None = None) -> ast.Name:
    """It serves both as a target and as an operand, since only its text is printed."""
    return ast.Name(0, 0, print_expression(families.written(member, index)), ".".join(member))


def _owner(member: ast.Expression) -> ast.Expression:
    return (
        member.base
        if isinstance(member, ast.Member)
        else bare(print_expression(member).rpartition(".")[0])
    )


def _is_outside(value: Value, block: Body | None) -> bool:
    return block is not None and value.step is not None and value.step.body is not block


def _call_of(
    definition: Definition, arguments: list[ast.Expression], given: list[ast.Expression]
) -> ast.Call:
    attributes = [
        expressions.attribute(parameter.name, literals.as_value(value))
        for parameter, value in zip(definition.parameters, given, strict=True)
        if not (parameter.default and value == literals.as_argument(parameter.default))
    ]
    return expressions.call(definition.name, arguments, attributes)
