"""The flags that several commands share."""

from __future__ import annotations

from argparse import Namespace

from onnxc.driver.settings import Settings


def settings_of(arguments: Namespace) -> Settings:
    given = vars(arguments)
    checks = not given.get("no_check")
    return Settings(
        checks,
        arguments.include,
        arguments.allow_dir,
        given.get("allow", ()),
        given.get("strict", False),
    )
