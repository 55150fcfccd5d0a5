"""Finds and reads what a source imports."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache

from onnxc.diagnostics import Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.driver import reading
from onnxc.driver.settings import Settings
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.syntax.strings import is_bare
from onnxc.tensors.external import is_within, own_folders


@cache
def standard_modules() -> dict[str, str]:
    """The path of each module of the standard library, by name."""
    from importlib import import_module

    folder = import_module("onnxc.stdlib").__path__[0]
    names = sorted(name for name in os.listdir(folder) if name.endswith(".onnxtxt"))
    return {name.removesuffix(".onnxtxt"): os.path.join(folder, name) for name in names}


@cache
def standard_file(path: str) -> ast.File:
    return parse(reading.read_source(path))


class Files:
    """`buffers` holds an editor's unsaved texts, by real path."""

    def __init__(self, settings: Settings, buffers: Mapping[str, str]) -> None:
        self.include_folders = settings.include_folders
        self._readable = {*settings.workspace, *settings.include_folders, *settings.allowed_folders}
        self._buffers = buffers
        self.contents: dict[str, ast.File | reading.Binary] = {}
        self._spellings: dict[str, str] = {}
        self.used: dict[str, None] = {}

    def find(self, importer: Source, statement: ast.Import) -> str:
        target = statement.target
        if is_bare(target.text):
            path = standard_modules().get(target.value)
            if path is None:
                message = f"the standard library has no module {quoted(target.value)}"
                raise misspelt("import", target, message, target.value, standard_modules())
        else:
            folders = [importer.folder, *self.include_folders]
            paths = (os.path.normpath(os.path.join(folder, target.value)) for folder in folders)
            path = next(
                (each for each in paths if target.value.isprintable() and os.path.isfile(each)),
                None,
            )
            if path is None:
                help = f"looked in {', '.join(folders)}; add a folder with -I"
                raise Problem("import", target, f"cannot find {quoted(target.value)}", help=help)
            self._admit(importer, path, target)
        path = self._spellings.setdefault(os.path.realpath(path), path)
        self.used[path] = None
        return path

    def _admit(self, importer: Source, path: str, target: ast.Name) -> None:
        self._readable.update(own_folders(importer))
        if not is_within(path, self._readable):
            message = f"{quoted(target.value)} leads outside this source's folder and the project"
            help = "run onnxc in a folder that holds both files, or name the other with -I"
            raise Problem("path_outside", target, message, help=help)
        if reading.extension_of(path) not in (*reading.MODEL_EXTENSIONS, *reading.TEXT_EXTENSIONS):
            message = "only a source, a model, and weights in .safetensors or .npz can be imported"
            raise Problem("import", target, message)

    def library(self, path: str) -> ast.File | None:
        """None if the file is a model, which is to say that it has a graph."""
        file = self.content(path)
        if isinstance(file, reading.Binary):
            return None
        has_graph = any(isinstance(item, ast.Graph) and not item.is_def for item in file.items)
        return None if has_graph else file

    def content(self, path: str) -> ast.File | reading.Binary:
        if path not in self.contents:
            buffer = self._buffers.get(os.path.realpath(path))
            if buffer is not None:
                self.contents[path] = parse(Source(buffer, path, os.path.dirname(path)))
            elif path in standard_modules().values():
                self.contents[path] = standard_file(path)
            else:
                found = reading.read(path)
                self.contents[path] = parse(found) if isinstance(found, Source) else found
        return self.contents[path]
