"""AST to text, in the one canonical layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Any, TypeVar, assert_never

from onnxc.source import Placed, Source, Span
from onnxc.syntax import ast
from onnxc.syntax.parsing import fast_numbers
from onnxc.syntax.printing import fast_rows
from onnxc.syntax.printing.comments import Comments
from onnxc.syntax.printing.fast_runs import DeclarationLines, RunLines
from onnxc.syntax.printing.layout import (
    INDENT,
    WIDTH,
    Block,
    Break,
    Either,
    Entry,
    Group,
    LongTexts,
    Parts,
    entry_lines,
    fit,
    flat,
    labelled,
)
from onnxc.syntax.printing.number_layout import Table

T = TypeVar("T", bound=Placed)

# More declarations than this never fit on one line.
_FEW = WIDTH // 3
# A long chain is broken before any operator but these.
_TIGHT = frozenset(("*", "/", "//", "%", "@"))
_LOGICAL = frozenset("&|^")
_CONTINUATION = Break(INDENT)


def print_file(file: ast.File) -> str:
    printer = _Printer(file)
    return printer.long_texts.restored("\n".join([*printer.file_lines(file), ""]))


def print_expression(expression: ast.Expression) -> str:
    """On one line, however long, unless it holds a graph or a table."""
    printer = _Printer(_NO_FILE)
    parts = printer._expression(expression)
    return printer.long_texts.restored(flat(parts) or fit(parts, ""))


def print_value(value: ast.Value) -> str:
    printer = _Printer(_NO_FILE)
    return printer.long_texts.restored(fit(printer._value(value), ""))


def spell_type(type: ast.Type | None) -> str:
    if type is None:
        return ""
    if isinstance(type, ast.ComposedType):
        return f"{type.constructor}({', '.join(map(spell_type, type.arguments)).rstrip()})"
    if type.dims is None:
        return type.element
    dims = [dim if isinstance(dim, str) else print_expression(dim) for dim in type.dims]
    return f"{type.element}[{', '.join(dims)}]"


def _spell_target(target: ast.Target | ast.MemberTarget) -> str:
    if isinstance(target, ast.MemberTarget):
        return print_expression(target.path)
    return f"{spell_type(target.type)} {target.name.text}" if target.type else target.name.text


def _spell_family(family: ast.Family) -> str:
    levels = (
        each.text
        if isinstance(each, ast.Name)
        else f"{{{', '.join(map(print_expression, each.items))}}}"
        for each in family.levels
    )
    return f"{spell_type(family.type)} {'.'.join([family.name.text, *levels])}".lstrip()


class _Printer:
    """Each method makes the parts of one construct; they must be called in source order."""

    def __init__(self, file: ast.File, long_texts: LongTexts | None = None) -> None:
        self.long_texts = long_texts or LongTexts()
        self._comments = Comments(file.source.text, file.comments)
        self._text = file.source.text
        self._heads: dict[str, str] = {}
        self._head_printer: _Printer | None = None

    def file_lines(self, file: ast.File) -> list[str]:
        whole = Span(0, len(file.source.text))
        entries, dangling = self._entries(whole, file.items, self._item)
        for index in range(1, len(entries)):
            entry = entries[index]
            entries[index] = entry = entry if isinstance(entry, Entry) else Entry(entry)
            leading = entry.leading[1:] if entry.leading[:1] == [""] else entry.leading
            if (gap := _has_gap(file.items, index)) is not None:
                entry.leading = ["", *leading] if gap else leading
        return entry_lines(entries, dangling, "", "")

    # ---- Lists

    def _entries(
        self, place: Placed, items: Sequence[T], parts_of: Callable[[T], Parts]
    ) -> tuple[list[Parts], list[str]]:
        comments = self._comments
        if comments.are_absent or comments.is_bare(place):
            return list(map(parts_of, items)), []
        entries: list[Parts] = []
        previous_end = None
        for index, item in enumerate(items, 1):
            leading = comments.leading(previous_end, item.start)
            entry = Entry(parts_of(item), leading)
            next_start = items[index].start if index < len(items) else place.end
            if comments.any_before(next_start):
                leading += comments.inside(item.end)
                entry.trailing = comments.trailing(item.end, next_start, index == len(items))
            entries.append(entry)
            previous_end = item.end
        return entries, comments.leading(previous_end, place.end, is_last=True)

    def _group(
        self,
        brackets: Sequence[str],
        place: Placed,
        items: Sequence[T],
        parts_of: Callable[[T], Parts],
        may_be_flat: bool = True,
    ) -> Group:
        if self._comments.are_absent:
            return Group(brackets, list(map(parts_of, items)), (), ",", may_be_flat)
        entries, dangling = self._entries(place, items, parts_of)
        return Group(brackets, entries, dangling, ",", may_be_flat)

    # ---- Items

    def _item(self, item: ast.Item | ast.Statement) -> Parts:
        match item:
            case ast.Header():
                return [self._group("<>", item, item.items, self._field)]
            case ast.Import():
                alias = f" as {item.alias.text}" if item.alias else ""
                return [f"import {item.target.text}", *self._attributes(item.attributes), alias]
            case ast.Const():
                return [f"const {item.name.text} = ", *self._expression(item.value)]
            case ast.Extern():
                return ["extern ", item.operator.text, *self._signature(item)]
            case ast.Graph():
                return ["def " if item.is_def else "", *self._graph(item)]
            case ast.Rule():
                return self._rule(item)
            case ast.Test():
                return self._test(item)
        return self._statement(item)

    def _rule(self, rule: ast.Rule) -> Parts:
        parts = ["rule ", *self._graph(rule.pattern)]
        if self._comments.any_before(rule.replacement.start):
            parts += self._line_break(rule.pattern.body.end, rule.replacement.start)
        else:
            parts.append(" ")
        return [*parts, "=> ", self._body(rule.replacement)]

    def _test(self, test: ast.Test) -> Parts:
        parts: Parts = [f"test {test.title.text}", *self._attributes(test.options)]
        for index, axis in enumerate(ast.items_of(test.matrix)):
            parts += [", " if index else " for ", f"{axis.name.text} in "]
            parts += self._expression(axis.values)
        parts += [" ", self._group("()", test.inputs, test.inputs.items, self._attribute)]
        outputs = test.outputs
        if isinstance(outputs, ast.Name):
            return [*parts, Break(INDENT), f"=> {outputs.text}"]
        expected = self._group("()", outputs, outputs.items, self._attribute)
        return [*parts, Break(INDENT), "=> ", expected]

    def _signature(self, owner: ast.Graph | ast.Extern) -> Parts:
        parts = self._attributes(owner.attributes) if owner.attributes else []
        inputs = self._declarations("()", owner.inputs) if owner.inputs else "()"
        parts += " ", inputs, " => ", self._declarations("()", owner.outputs)
        return parts + self._annotation(owner.annotation) if owner.annotation else parts

    def _graph(self, graph: ast.Graph) -> Parts:
        parts = [graph.name.text, *self._signature(graph)]
        end = (graph.annotation or graph.outputs).end
        if graph.locals and graph.locals.items:
            parts += self._line_break(end, graph.locals.start)
            parts.append(self._declarations("<>", graph.locals, ast.count_of(graph.locals) == 1))
            parts += self._line_break(graph.locals.end, graph.body.start)
        elif self._comments.any_before(graph.body.start):
            parts += self._line_break(end, graph.body.start)
        else:
            parts.append(" ")
        parts.append(self._body(graph.body))
        return parts

    def _body(self, body: ast.Items[ast.Statement]) -> Group:
        entries, dangling = self._entries(body, body.items, self._statement)
        return Group("{}", entries, dangling, "", False)

    def _line_break(self, end: int, next_start: int) -> Parts:
        """Ends a line of a graph's heading, with the comments that come before the next."""
        displaced = self._comments.inside(end)
        trailing = "" if displaced else self._comments.trailing(end, next_start)
        parts: Parts = [trailing and f"  {trailing}", _NewLine()]
        for comment in displaced + self._comments.inside(next_start):
            parts += [comment, _NewLine()]
        return parts

    def _declarations(
        self,
        brackets: str,
        declarations: ast.Declarations,
        may_be_flat: bool = True,
    ) -> Block:
        items: Sequence[Any] = declarations.items
        if len(items) > 1 or (items and not isinstance(items[0], ast.Declaration)):
            if ast.count_of(declarations) > _FEW and self._comments.is_bare(declarations):
                return DeclarationLines(brackets, declarations, self._declaration, self.long_texts)
            items = [
                part
                for each in items
                for part in (each.expand() if isinstance(each, ast.DeclarationRun) else [each])
            ]
        return self._group(brackets, declarations, items, self._declaration, may_be_flat)

    def _declaration(self, declaration: ast.Declaration | ast.Family) -> Parts:
        if isinstance(declaration, ast.Family):
            return [_spell_family(declaration)]
        _, _, type, name, marker, data, annotation = declaration
        text = f"{spell_type(type)} {name.text}" if type else name.text
        parts: Parts = [text + marker if marker else text]
        if data:
            parts += [" = ", *self._data(data, type)]
        return parts + self._annotation(annotation) if annotation else parts

    # ---- Statements

    def _statement(self, statement: ast.Statement) -> Parts:
        match statement:
            case ast.NodeRun():
                return [RunLines(statement, self._plain_head, self._heads, self.long_texts)]
            case ast.Assign():
                return self._assign(statement)
            case ast.Update():
                target = f"{statement.name.text} {statement.symbol}= "
                return [target, *self._expression(statement.value)]
            case ast.Yield():
                return [f"yield {statement.name.text} = ", *self._expression(statement.value)]
            case ast.If() | ast.For():
                parts = (
                    self._if(statement) if isinstance(statement, ast.If) else self._for(statement)
                )
                was_one_line = self._text.find("\n", statement.start, statement.end) < 0
                parts.insert(0, "static " if statement.is_static else "")
                return [Either(_one_line(parts) if was_one_line else None, parts)]
            case ast.Broken():
                raise AssertionError("a file with syntax errors is not printed")
        assert_never(statement)

    def _if(self, branch: ast.If) -> Parts:
        parts = ["if ", *self._expression(branch.condition), " ", self._body(branch.body)]
        orelse = branch.orelse
        if isinstance(orelse, ast.If):
            if orelse.is_static or not branch.is_static:
                word = " else " if orelse.is_static == branch.is_static else " else static "
                return [*parts, word, *self._if(orelse)]
            # After `else` alone it would be read as static.
            orelse = ast.Items(orelse.start, orelse.end, [orelse])
        return [*parts, " else ", self._body(orelse)] if orelse else parts

    def _for(self, loop: ast.For) -> Parts:
        parts: Parts = []
        if loop.target and loop.iterable:
            parts += [f"for {loop.target.text} in ", *self._expression(loop.iterable), " "]
        if loop.condition:
            parts += ["while ", *self._expression(loop.condition), " "]
        return [*parts, self._body(loop.body)]

    def _assign(self, statement: ast.Assign) -> Parts:
        _, _, label, targets, value, annotation = statement
        names = list(map(_spell_target, targets))
        parts = [f"{', '.join(names)} = " if names else "= ", *self._expression(value)]
        if annotation:
            parts += self._annotation(annotation)
        return labelled(label.text, parts) if label else parts

    def _expression(self, expression: ast.Argument | ast.Subscript) -> Parts:
        if isinstance(expression, (ast.Name, ast.Number)):
            return [expression.text]
        match expression:
            case ast.Call():
                return self._call(expression)
            case ast.Chain():
                return self._chain(expression)
            case ast.Reference():
                return [f"@{expression.name.text}"]
            case ast.Negation():
                return ["-", *self._expression(expression.operand)]
            case ast.Parenthesized():
                return [self._group("()", expression, [expression.inner], self._expression)]
            case ast.Array():
                return [self._list("[]", expression, expression.items, self._expression)]
            case ast.Inversion():
                return ["~", *self._expression(expression.operand)]
            case ast.Power():
                base = self._expression(expression.base)
                return [*base, " ** ", *self._expression(expression.exponent)]
            case ast.Member():
                return [*self._expression(expression.base), f".{expression.name.text}"]
            case ast.Index():
                base, items = self._expression(expression.base), expression.items
                return [*base, self._subscripts(items)]
            case ast.Slice():
                return self._slice(expression)
            case ast.Ellipsis():
                return ["..."]
            case ast.NamedOperand():
                return [f"{expression.name.text} = ", *self._expression(expression.value)]
            case ast.Tensor():
                return self._tensor(expression)
        assert_never(expression)

    def _chain(self, chain: ast.Chain) -> Parts:
        parts = self._expression(chain.first)
        for symbol, operand in chain.steps:
            right = self._expression(operand)
            if symbol in _LOGICAL and isinstance(operand, ast.Chain):
                # A comparison moves to the next line whole, rather than break.
                right = [Either(flat(right), right, len(f"{INDENT}{symbol} "))]
            parts += " " if symbol in _TIGHT else _CONTINUATION, f"{symbol} "
            parts += right
        return parts

    def _subscripts(self, items: ast.Items[ast.Subscript]) -> str | Block:
        """Short ones are never broken, so that a long line breaks at a call or an operator."""
        group = self._group("[]", items, items.items, self._expression)
        return group.flat if group.flat and len(group.flat) <= _FEW else group

    def _slice(self, slice: ast.Slice) -> Parts:
        bounds = [slice.lower, slice.upper, *([slice.step] if slice.step else [])]
        # `i + 1:n` would look like a sum.
        gap = " " if any(isinstance(each, (ast.Chain, ast.Power)) for each in bounds) else ""
        parts = self._expression(slice.lower) if slice.lower else []
        for before, bound in pairwise(bounds):
            parts.append(f"{gap if before else ''}:{gap if bound else ''}")
            parts += self._expression(bound) if bound else []
        return parts

    def _plain_head(self, call: ast.Call) -> Parts:
        """Its spans are not the file's, so it must not be handed any comments."""
        self._head_printer = self._head_printer or _Printer(_NO_FILE, self.long_texts)
        attributes = self._head_printer._attributes(call.attributes)
        return [call.operator.text, *attributes, " " if attributes else ""]

    def _call(self, call: ast.Call) -> Parts:
        _, _, operator, given, arguments = call
        are_first = given and given.start <= arguments.start
        attributes = self._attributes(given) if are_first else []
        inputs = self._group("()", arguments, arguments.items, self._expression)
        if not given:
            return [operator.text, inputs]
        if not are_first:
            attributes = self._attributes(given)
        for each in given.items:
            if _holds_graph(each.value):
                return [operator.text, inputs, *attributes]
        return [operator.text, *attributes, " " if attributes else "", inputs]

    # ---- Attributes and values

    def _attributes(self, attributes: ast.Items[ast.Attribute] | None) -> Parts:
        if not attributes or not attributes.items:
            return []
        return [" ", self._group("<>", attributes, attributes.items, self._attribute)]

    def _attribute(self, attribute: ast.Attribute) -> Parts:
        _, _, name, marker, kind, annotation, value = attribute
        text = name.text + marker if marker else name.text
        parts: Parts = [f"{text}: {kind.text}" if kind else text]
        if annotation:
            parts += self._annotation(annotation)
        if value:
            parts.append(" = ")
            parts += self._value(value)
        return parts

    def _annotation(self, annotation: ast.Message | None) -> Parts:
        if annotation is None:
            return []
        return [" ", self._group(("@{", "}"), annotation, annotation.items, self._field)]

    def _field(self, field: ast.Field) -> Parts:
        return [f"{field.name.text}: ", *self._value(field.value)]

    def _value(self, value: ast.Value | ast.Pair) -> Parts:
        if isinstance(value, (ast.Number, ast.String)):
            return [value.text]
        if isinstance(value, ast.Graph):
            return self._graph(value)
        match value:
            case ast.Reference() | ast.Parenthesized():
                return self._expression(value)
            case ast.Pair():
                gap = " : " if isinstance(value.value, ast.Number) else ": "
                return [value.key.text + gap, *self._value(value.value)]
            case ast.Numbers():
                return [self._table(value)]
            case ast.ListValue():
                return [self._list("[]", value, value.items, self._value)]
            case ast.Message():
                return [self._group("{}", value, value.items, self._field)]
            case ast.Tensor():
                return self._tensor(value)
        return [spell_type(value)]

    def _tensor(self, tensor: ast.Tensor) -> Parts:
        name = f" {tensor.name.text}" if tensor.name else ""
        gap = " = " if isinstance(tensor.data, ast.ListValue) else " "
        data = self._data(tensor.data, tensor.type)
        return [spell_type(tensor.type) + name + gap, *data, *self._annotation(tensor.annotation)]

    def _data(self, data: ast.Data, type: ast.Type | None) -> Parts:
        if isinstance(data, ast.Numbers):
            return [self._table(data, _row_length(type))]
        if isinstance(data, ast.Elements):
            if data.fills:
                items = [part for item in data.items for part in (*self._value(item), ", ")]
                return ["{", *items, "...}"]
            return [self._list("{}", data, data.items, self._value, _row_length(type))]
        # Where a tensor's data is kept stays on the tensor's line, however long.
        parts = self._value(data)
        return [text] if (text := flat(parts)) else parts

    def _table(self, numbers: ast.Numbers, row_length: int = 0) -> Table:
        def spellings() -> chain[str]:
            chunks = fast_numbers.chunks(numbers)
            return chain.from_iterable(fast_numbers.spellings(*chunk) for chunk in chunks)

        brackets = "{}" if numbers.buffer[numbers.start] == "{" else "[]"
        is_bulk = numbers.end - numbers.start > fast_rows.WORTH_NUMPY
        return Table(
            brackets, spellings, row_length, (numbers, self.long_texts) if is_bulk else None
        )

    def _list(
        self,
        brackets: str,
        place: Placed,
        items: Sequence[T],
        parts_of: Callable[[T], Parts],
        row_length: int = 0,
    ) -> Group | Table:
        spellings = [_atom(item) for item in items]
        if all(spellings) and not self._comments.any_before(place.end):
            return Table(brackets, lambda: spellings, row_length)
        return self._group(brackets, place, items, parts_of)


class _NewLine(Break):
    __slots__ = ()

    def __init__(self) -> None:
        super().__init__()
        self.flat = None


_NO_FILE = ast.File(Source(""), ())


def _has_gap(items: Sequence[ast.Item], index: int) -> bool | None:
    """Whether a blank line goes before an item; None leaves it to the author."""
    before, item = items[index - 1], items[index]
    if isinstance(before, ast.Header):
        return None if index == 1 else False
    if {type(before), type(item)} == {ast.Const, ast.Import}:
        return None
    return (
        True
        if isinstance(before, (ast.Graph, ast.Rule)) or type(before) is not type(item)
        else None
    )


def _one_line(parts: Parts) -> str | None:
    """An `if` or a loop on one line, if each of its blocks is at most one simple statement."""
    texts: Parts = []
    for part in parts:
        if isinstance(part, Group) and part.opener == "{" and not part.separator:
            if len(part.entries) > 1:
                return None
            texts += ["{ ", _simple(part.entries[0]), " }"] if part.entries else ["{}"]
        else:
            texts.append(part)
    return flat(texts)


def _simple(statement: Parts) -> str | Block:
    """Its text, or for a statement that needs lines of its own a block with no flat form."""
    first = statement[0]
    text = first.broken("") if isinstance(first, RunLines) else flat(statement)
    return _NewLine() if text is None or "\n" in text or isinstance(first, Either) else text


def _holds_graph(value: object) -> bool:
    if isinstance(value, ast.ListValue):
        return any(map(_holds_graph, value.items))
    return isinstance(value, ast.Graph)


def _atom(item: object) -> str:
    return item.text if isinstance(item, (ast.Number, ast.String)) else ast.word_of(item) or ""


def _row_length(type: ast.Type | None) -> int:
    dims = type.dims if isinstance(type, ast.TensorType) else None
    last = dims[-1] if dims and len(dims) > 1 else ""
    return int(last) if isinstance(last, str) and last.isdigit() and len(last) < 3 else 0
