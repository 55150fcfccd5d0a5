"""Makes one group of each module, and a run of the alike layers of a list."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from onnxc.analysis.scopes import Path
from onnxc.decompile.flow import Value
from onnxc.decompile.repeats import MOST_INPUTS, Group, Repeats
from onnxc.support.ordering import post_order

_MOST_OUTPUTS = 6


def close(whole: Collection[Path], repeats: Repeats, modules: set[Path]) -> None:
    """None of these paths is within another. Those that are not `whole` modules only list some."""
    members, lengths = defaultdict[Path, list[Group]](list), {len(each) for each in modules}
    for group in repeats.all_groups():
        for length in lengths:
            if len(group.module) >= length and group.module[:length] in modules:
                members[group.module[:length]].append(group)
    for path, groups in members.items():
        if all(each.root.body is groups[0].root.body and not each.root.blocks for each in groups):
            for run in list(_runs(groups, len(path))):
                groups = [*(each for each in groups if each not in run), _rolled(repeats, run)]
            if path in whole:
                _close(repeats, path, groups)


def _close(repeats: Repeats, path: Path, groups: list[Group]) -> None:
    if len(groups) == 1:
        groups[0].closes = groups[0].closes or path
        return
    made = [each for group in groups for each in group.outputs if each]
    inner_uses = Counter(each for group in groups for step in group.steps() for each in step.values)
    outputs = [each for each in made if each.uses > inner_uses[each]]
    outputs.sort(
        key=lambda each: (each.member[:1] + each.member[2:], each.step.index if each.step else 0)
    )
    inside = set(groups)

    def makers(values: list[Value]) -> list[Group]:
        return [maker for each in values if (maker := repeats.maker(each)) and maker in inside]

    # By the dataflow alone, so that it is the same order in every layer.
    parts = post_order(makers(outputs), lambda each: makers(each.inputs))
    known = set(made)
    inputs = [*dict.fromkeys(each for part in parts for each in part.inputs if each not in known)]
    is_small = 0 < len(outputs) <= _MOST_OUTPUTS and len(inputs) <= MOST_INPUTS
    if is_small and len(parts) == len(groups) and not _reenters(repeats, inside, inputs):
        values = [*inputs, *(each for part in parts for each in part.outputs)]
        numbers = {value: at for at, value in enumerate(values)}
        wiring = tuple((part.pattern, *(numbers[each] for each in part.inputs)) for part in parts)
        key = wiring, tuple(numbers[each] for each in outputs)
        repeats.merge(parts, key, inputs, [*outputs]).closes = path


def _reenters(repeats: Repeats, inside: set[Group], inputs: list[Value]) -> bool:
    """Whether a value leaves the module and comes back, as when it is called twice in a row."""
    start = min(step.index for group in inside for step in group.steps())
    pending, seen = list(inputs), set[Group]()
    while pending:
        value = pending.pop()
        maker = repeats.maker(value)
        if maker in inside:
            return True
        if maker and maker not in seen and value.step and value.step.index > start:
            seen.add(maker)
            pending += maker.inputs
    return False


def _runs(groups: list[Group], depth: int) -> Iterator[list[Group]]:
    layers = [
        each
        for each in groups
        if each.closes and len(each.closes) == depth + 1 and each.closes[-1].isdecimal()
    ]
    run: list[Group] = []
    for layer in sorted(layers, key=lambda each: each.root.index):
        carried = _carried(run[-1], layer) if run else None
        if carried is None or (len(run) > 1 and carried != _carried(run[0], run[1])):
            yield from [run] if len(run) > 1 else []
            run = []
        run.append(layer)
    yield from [run] if len(run) > 1 else []


def _carried(first: Group, second: Group) -> int | None:
    """The one input through which a layer takes the result of the one before, if it is so."""
    result, *others = first.outputs
    if first.pattern is not second.pattern or result not in second.inputs or result is None:
        return None
    if result.uses != sum(step.values.count(result) for step in second.steps()):
        return None
    slot = second.inputs.index(result)
    inputs = [
        pair for at, pair in enumerate(zip(first.inputs, second.inputs, strict=True)) if at != slot
    ]
    pairs = [*inputs, *zip(others, second.outputs[1:], strict=True)]
    return slot if all(a is b or _is_next(a, b, first, second) for a, b in pairs) else None


def _is_next(a: Value | None, b: Value | None, first: Group, second: Group) -> bool:
    """Whether the two are the same member of a family, each at its own layer's number."""
    if not (a and b and a.member and b.member and first.closes and second.closes):
        return False
    numbers = a.member[1], b.member[1]
    is_alike = a.member[:1] + a.member[2:] == b.member[:1] + b.member[2:]
    return (
        is_alike
        and numbers == (first.closes[-1], second.closes[-1])
        and int(numbers[1]) == int(numbers[0]) + 1
    )


def _rolled(repeats: Repeats, run: list[Group]) -> Group:
    carried = _carried(run[0], run[1])
    later = (each for turn in run[1:] for at, each in enumerate(turn.inputs) if at != carried)
    inputs = [*dict.fromkeys([*run[0].inputs, *later])]
    outputs = [run[-1].outputs[0], *(each for turn in run for each in turn.outputs[1:])]
    return repeats.merge(
        run, (run[0].pattern, carried, len(run), len(inputs)), inputs, outputs, carried
    )
