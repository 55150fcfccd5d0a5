"""Shows a page in the user's browser."""

from __future__ import annotations

import os
import re
import tempfile
import webbrowser
from pathlib import Path


def new_path(model: str) -> str:
    """In a folder that only the user can read. It stays, since the browser reads it later."""
    stem = re.sub(r"[^\w.]+", "_", Path(model).stem).strip("_")[:80] or "model"
    return os.path.join(tempfile.mkdtemp(prefix="onnxc-"), f"{stem}.html")


def show(path: str) -> bool:
    return webbrowser.open(Path(path).resolve().as_uri())
