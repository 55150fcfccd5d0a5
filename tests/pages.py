"""Reads a page's data, and drives a page in a real browser."""

import html
import json
import re
import shutil
from contextlib import contextmanager


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1])


def titles_on(page, level, side=0):
    """The first line of each box of a level's drawing."""
    start = page.index(f'<template id="drawing-{side}-{level["drawing"]}">')
    drawing = page[start : page.index("</template>", start)]
    return list(map(html.unescape, re.findall(r'data-box=.*?class="title"[^>]*>([^<]*)', drawing)))


def outline_of(page):
    """The first level of each title, with the titles of its boxes."""
    items, lines = data_of(page)["models"][-1]["items"], {}
    for item in (each for each in items if "level" in each):
        lines.setdefault(item["title"], " | ".join(titles_on(page, item["level"])))
    return "".join(f"{title}: {boxes}\n" for title, boxes in lines.items())


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield browser
        browser.close()
