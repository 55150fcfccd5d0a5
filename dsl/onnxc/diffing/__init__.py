"""What differs between two models. Both `diff` and `assert_same_graph` start from `matching`.

That pairs the nodes of two dataflows (`flow`). For `diff`, `aligning` gives one model the other's
names, and `report` compares their texts (`outline`, `lines`) and tensors (`elements`). `sameness`
checks each pair for `assert_same_graph`. `containing` serves `assert_contains`.
"""

from onnxc.diffing.report import Edit, differences, edits, load

__all__ = ["Edit", "differences", "edits", "load"]
