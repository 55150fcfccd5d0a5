"""A compiler, formatter and type checker for ONNX's textual syntax.

The names in `__all__`, `onnxc.testing` and the command line are public. All else is private.
"""

__version__ = "0.2.0"

__all__ = [
    "CompileError",
    "CompileWarning",
    "Diagnostic",
    "check",
    "compile",
    "compile_file",
    "diff",
    "format_source",
    "info",
    "load",
    "parse_function",
    "parse_graph",
    "parse_model",
    "parse_node",
    "register_serializer",
    "run",
    "save",
    "shrink",
    "to_text",
    "transform",
    "view",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from onnxc import testing as testing
    from onnxc.api import (
        CompileError,
        CompileWarning,
        Diagnostic,
        check,
        compile,
        compile_file,
        diff,
        format_source,
        info,
        load,
        parse_function,
        parse_graph,
        parse_model,
        parse_node,
        register_serializer,
        run,
        save,
        shrink,
        to_text,
        transform,
        view,
    )


def __getattr__(name: str) -> object:
    """The API imports onnx, which the command line and the pytest plugin must not wait for."""
    if name not in (*__all__, "testing"):
        raise AttributeError(f"module 'onnxc' has no attribute {name!r}")
    from importlib import import_module

    if name == "testing":
        return import_module("onnxc.testing")
    globals()[name] = value = getattr(import_module("onnxc.api"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__", "testing"]


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext onnxc` calls."""
    from importlib import import_module

    import_module("onnxc.integrations.notebook").register(shell)
