"""The flags that several commands share."""

from __future__ import annotations

from argparse import Namespace

from onnxc.driver.settings import Settings
from onnxc.source import Source


def settings_of(arguments: Namespace) -> Settings:
    given = vars(arguments)
    checks = not given.get("no_check")
    return Settings(
        checks,
        arguments.include,
        arguments.allow_dir,
        given.get("allow", ()),
        given.get("strict", False),
        {name: Source(text, f"<-D {name}>") for name, text in given.get("define", ())},
    )
