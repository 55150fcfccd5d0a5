"""`onnxc.view`"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from onnxc.api.arguments import AnyModel, Paths, guarded, origin_of, settings_of
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.source import Source
from onnxc.wire.encode import joined

__tracebackhide__ = True  # pytest then shows the diagnostic, and not these frames


class Page:
    """A notebook shows it. `html` is the whole file."""

    def __init__(self, html: str, height: int) -> None:
        self.html, self._height = html, height

    def __repr__(self) -> str:
        return "<onnxc page: a notebook shows it, and .open() shows it in a browser>"

    def _repr_html_(self) -> str:
        """In a frame that cannot reach the notebook around it."""
        look = f"width: 100%; height: {self._height}px; border: 1px solid #8884; border-radius: 6px"
        rights = 'sandbox="allow-scripts" allow="clipboard-write"'
        return (
            f'<iframe title="model" {rights} style="{look}" srcdoc="{escape(self.html)}"></iframe>'
        )

    def open(self) -> str:
        """Shows it in the browser, and gives the path of the file."""
        from onnxc.viewing import browsing

        path = browsing.new_path("model")
        Path(path).write_text(self.html, encoding="utf-8", newline="")
        browsing.show(path)
        return path


def view(
    model: AnyModel,
    other: AnyModel | None = None,
    *,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Paths = (),
    allow_dirs: Paths = (),
    height: int = 560,
) -> Page:
    """The page of a model, broken or not. With `other`, it shows what has changed."""
    origins = [origin_of(each) for each in (model, other) if each is not None]
    return page_of(
        origins,
        settings_of(defines=defines, include_dirs=include_dirs, allow_dirs=allow_dirs),
        height,
    )


def page_of(origins: Sequence[Source | Binary], settings: Settings, height: int = 560) -> Page:
    from onnxc import convert

    product = guarded(None, lambda: convert.page(origins, settings))
    return Page(joined(product.pieces).decode(), int(height))
