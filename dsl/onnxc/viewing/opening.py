"""Loads a model to be looked at. A mistake in it is no reason to refuse."""

from __future__ import annotations

from onnxc.driver import compiling
from onnxc.driver.loaded import Loaded, load_binary
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.source import Source


def opened(origin: Source | Binary, settings: Settings) -> Loaded:
    """With its types, and all its problems in `warnings`. Refuses bytes that are no model."""
    if isinstance(origin, Source):
        loaded = compiling.load_despite_errors(origin, settings, compiling.options_of(settings))
        loaded.infer_types()
        return loaded
    # A valid model is shown as readable source, so its lossless text is not worth making.
    loaded = _checked(origin, settings, is_placed=False)
    if any(each.is_error for each in loaded.warnings):
        return _checked(origin, settings, is_placed=True)
    for problem in loaded.warnings:
        problem.source = Source("", origin.name)
    return loaded


def _checked(binary: Binary, settings: Settings, is_placed: bool) -> Loaded:
    # Verifying a checksum would read the weights once more.
    unverified = settings._replace(allowed_codes=[*settings.allowed_codes, "external_data"])
    loaded = load_binary(binary, unverified, needs_data=False, is_placed=is_placed)
    loaded.warnings += settings.judged(loaded.check())
    return loaded
