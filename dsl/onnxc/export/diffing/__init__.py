"""What differs between two models. Both `diff` and `assert_same_graph` start from `matching`."""

from onnxc.export.diffing.report import differences, load

__all__ = ["differences", "load"]
