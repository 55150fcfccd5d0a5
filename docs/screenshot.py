"""Writes docs/page.png, from the model that is named."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import onnxc

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    page = browser.new_page(viewport={"width": 1560, "height": 660})
    page.set_content(onnxc.view(sys.argv[1]).html)
    page.locator("#source").get_by_text("LlamaDecoderLayer").first.click()
    page.mouse.wheel(0, 470)
    page.wait_for_timeout(500)
    page.screenshot(path=Path(__file__).with_name("page.png"))
