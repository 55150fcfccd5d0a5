"""Shapes and checks for ai.onnx.ml, much of which onnx leaves without shapes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxc.diagnostics import listed, quoted
from onnxc.ir.types import Dim, Shape, Type, differ, merged, spell_dim, tensor
from onnxc.operators import upstream
from onnxc.operators.checks.demands import Node, exceeds, product
from onnxc.operators.operation import Mismatch, Use, operand

Shapes = list[Shape | None]


def results(use: Use) -> Sequence[Type]:
    node = Node(use, upstream.infer(use))
    if rule := _RULES.get(use.name):
        node.results = list(map(_with_shape, node.results, rule(node)))
    node.raise_warning()
    return node.results


def _with_shape(known: Type, shape: Shape | None) -> Type:
    """Where onnx and onnxruntime disagree, the shape is unknown."""
    if shape is None:
        return known
    return merged(known, tensor(known.element, shape)) or known.without_shape()


def _table(node: Node) -> tuple[Dim, Dim]:
    """The input's rows and features. A list is one row."""
    node.need_least_rank(0, 1)
    with node.tolerated():
        node.need_rank(0, 1, 2)
    if node.rank(0) == 1:
        return 1, node.size(0, 0)
    return node.size(0, 0), node.size(0, 1) if node.rank(0) == 2 else None


def _length(node: Node, *names: str) -> int | None:
    """Of whichever of these lists is given."""
    return next((len(found) for name in names if (found := node.attribute(name))), None)


def _classes(node: Node) -> int | None:
    return _length(node, "classlabels_strings", "classlabels_ints", "classlabels_int64s")


def _need_length(node: Node, name: str, of_what: str, *lengths: Dim) -> None:
    given = _length(node, name)
    if all(differ(given, length) for length in lengths):
        wanted = listed(map(spell_dim, dict.fromkeys(lengths)), "or")
        message = f"{node.name} takes {wanted} in {quoted(name)} for {of_what}, not {given} numbers"
        raise Mismatch("shape_mismatch", message)


def _same_shape(node: Node) -> Shapes:
    return [node.shape(0)]


def _normalizer(node: Node) -> Shapes:
    node.need_rank(0, 1, 2)
    return [node.shape(0)]


def _features(node: Node) -> Dim:
    node.need_least_rank(0, 1)
    return node.size(0, 0 if node.rank(0) == 1 else 1)


def _scaler(node: Node) -> Shapes:
    for name in ("scale", "offset"):
        _need_length(node, name, f"the features of {operand(0)}", _features(node), 1)
    with node.only_in_runtime():
        node.need_attribute("scale")
        node.need_attribute("offset")
        _need_length(node, "offset", "its scales", _length(node, "scale"))
    return [node.shape(0)]


def _imputer(node: Node) -> Shapes:
    features = _features(node)
    with node.tolerated():  # it then imputes the first value everywhere
        for name in ("imputed_value_floats", "imputed_value_int64s"):
            _need_length(node, name, f"the features of {operand(0)}", features, 1)
    return [node.shape(0)]


def _one_hot_encoder(node: Node) -> Shapes:
    shape = node.shape(0)
    return [None if shape is None else (*shape, _length(node, "cats_strings", "cats_int64s"))]


def _array_feature_extractor(node: Node) -> Shapes:
    node.need_least_rank(0, 1)
    shape = node.shape(0)
    for index in node.input(1).integers or ():
        if exceeds(index + 1, node.size(0, -1)):
            raise Mismatch("bad_index", f"{node.name} has no feature {index} in {operand(0)}")
    taken = node.size(1, 0) if node.rank(1) == 1 else node.count(1)
    return [shape and (*(shape[:-1] or (1,)), taken)]


def _dict_vectorizer(node: Node) -> Shapes:
    return [(1, _length(node, "string_vocabulary", "int64_vocabulary"))]


def _cast_map(node: Node) -> Shapes:
    return [(1, node.attribute("max_map", 1) if node.attribute("map_form") == "SPARSE" else None)]


def _feature_vectorizer(node: Node) -> Shapes:
    widths = node.attribute("inputdimensions")
    with node.only_in_runtime():
        node.need_attribute("inputdimensions")
    _need_length(node, "inputdimensions", "its inputs", len(node.inputs))
    return [(1 if node.rank(0) == 1 else node.size(0, 0), sum(widths) if widths else None)]


def _check_coefficients(node: Node, outputs: Dim, features: Dim) -> None:
    needed = product(outputs, features)
    with node.tolerated(not exceeds(needed, _length(node, "coefficients"))):
        _need_length(node, "coefficients", f"the features of {operand(0)}", needed)


def _linear_regressor(node: Node) -> Shapes:
    node.need_at_least("targets", 1)
    (rows, features), targets = _table(node), node.attribute("targets", 1)
    _check_coefficients(node, targets, features)
    return [(rows, targets)]


def _linear_classifier(node: Node) -> Shapes:
    (rows, features), scores = _table(node), _length(node, "intercepts")
    _check_coefficients(node, scores, features)
    return [(rows,), (rows, 2 if scores == 1 and _classes(node) == 2 else scores)]


def _svm_regressor(node: Node) -> Shapes:
    return [(_table(node)[0], 1)]


def _svm_classifier(node: Node) -> Shapes:
    rows, scores = _table(node)[0], _classes(node)
    if scores and sum(node.attribute("vectors_per_class", ())) and not node.attribute("prob_a"):
        scores = max(2, scores * (scores - 1) // 2)  # one for each pair of classes
    return [(rows,), (rows, scores)]


def _check_trees(node: Node, features: Dim) -> None:
    nodes = _length(node, "nodes_featureids")
    for name in ("nodes_nodeids", "nodes_treeids", "nodes_truenodeids", "nodes_falsenodeids"):
        _need_length(node, name, "its nodes", nodes)
    used = node.attribute("nodes_featureids", ())
    if node.name != "TreeEnsemble":  # a leaf is a node there, and its feature means nothing
        modes = node.attribute("nodes_modes", ())
        used = [feature for feature, mode in zip(used, modes, strict=False) if mode != "LEAF"]
    if used and exceeds(max(used) + 1, features):
        raise Mismatch("bad_index", f"{node.name} has no feature {max(used)} in {operand(0)}")


def _tree_regressor(node: Node) -> Shapes:
    rows, features = _table(node)
    _check_trees(node, features)
    node.need_at_least("n_targets", 1)
    with node.only_in_runtime():
        node.need_attribute("n_targets")
    return [(rows, node.attribute("n_targets"))]


def _tree_ensemble(node: Node) -> Shapes:
    for name in ("leaf_targetids", "nodes_featureids", "tree_roots"):
        node.need_at_least(name, 0)
    counts = _length(node, "nodes_featureids"), _length(node, "leaf_targetids")
    for side in ("true", "false"):
        name = f"nodes_{side}nodeids"
        children = zip(node.attribute(name), node.attribute(f"nodes_{side}leafs"), strict=False)
        if any(not 0 <= child < (counts[bool(is_leaf)] or 0) for child, is_leaf in children):
            raise node.wrong_attribute(name, "name nodes and leaves that exist")
    for name, count in (("tree_roots", counts[0]), ("leaf_targetids", node.attribute("n_targets"))):
        if any(exceeds(each + 1, count) for each in node.attribute(name)):
            raise node.wrong_attribute(name, f"hold only numbers below {count}")
    node.need_among("post_transform", 0, 1, 2, 3, 4)
    node.need_among("aggregate_function", 0, 1, 2, 3)
    return _tree_regressor(node)


def _tree_classifier(node: Node) -> Shapes:
    rows, features = _table(node)
    _check_trees(node, features)
    return [(rows,), (rows, _classes(node))]


def _zip_map(node: Node) -> Shapes:
    node.need_rank(0, 1, 2)
    if differ(node.size(0, -1), _classes(node)):
        raise node.wrong_input(0, f"with a score for each of {_classes(node)} labels")
    return [None]


_RULES: dict[str, Callable[[Node], Shapes]] = {
    "ArrayFeatureExtractor": _array_feature_extractor,
    "Binarizer": _same_shape,
    "CastMap": _cast_map,
    "CategoryMapper": _same_shape,
    "DictVectorizer": _dict_vectorizer,
    "FeatureVectorizer": _feature_vectorizer,
    "Imputer": _imputer,
    "LabelEncoder": _same_shape,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "Normalizer": _normalizer,
    "OneHotEncoder": _one_hot_encoder,
    "SVMClassifier": _svm_classifier,
    "SVMRegressor": _svm_regressor,
    "Scaler": _scaler,
    "TreeEnsemble": _tree_ensemble,
    "TreeEnsembleClassifier": _tree_classifier,
    "TreeEnsembleRegressor": _tree_regressor,
    "ZipMap": _zip_map,
}
