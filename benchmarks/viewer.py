"""From the command to the first screen, beside Netron, in one Chromium that is already running.

python benchmarks/viewer.py MODEL.onnx...
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

SCREEN = {"width": 1440, "height": 900}
MINUTES = 5 * 60_000
# Netron's own server, on a free port of this machine.
NETRON = "import netron, sys; print(netron.start(sys.argv[1], ('127.0.0.1', 0), browse=False)[1], flush=True); netron.wait()"


def new_page(browser):
    page = browser.new_page(viewport=SCREEN)
    page.set_default_timeout(MINUTES)
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
    return page


def ours(browser, model, path):
    page, start = new_page(browser), time.perf_counter()
    subprocess.run(["onnxc", model, "-o", path], check=True, capture_output=True)
    page.goto(path.as_uri())
    page.locator(".box").first.wait_for()
    seconds = time.perf_counter() - start
    height = page.evaluate("document.getElementById('scene').getBBox().height")
    page.close()
    return seconds, height


def netron(browser, model):
    page, start = new_page(browser), time.perf_counter()
    page.on("dialog", lambda each: each.accept())
    with subprocess.Popen(
        [sys.executable, "-c", NETRON, model], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            page.goto(f"http://127.0.0.1:{int(server.stdout.readline())}/")
            # It asks before it starts. While it lays a large graph out, it offers to cancel.
            while not page.locator("body.default").count():
                button = page.locator("#message-button")
                if button.is_visible() and button.inner_text().lower() != "cancel":
                    button.click()
                page.wait_for_timeout(50)
                if time.perf_counter() - start > MINUTES / 1000:
                    raise TimeoutError("Netron drew nothing")
            seconds = time.perf_counter() - start
            return seconds, float(page.locator("#canvas").get_attribute("height"))
        finally:
            page.close()
            server.terminate()


def main(models):
    with sync_playwright() as playwright, TemporaryDirectory() as folder:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        path = Path(folder, "page.html")
        print(
            "| model | seconds | Netron's | ratio | page | first screen, pixels tall | Netron's |"
        )
        for model in models:
            runs = [(*ours(browser, model, path), *netron(browser, model)) for _ in range(3)]
            seconds, height, theirs, their_height = map(median, zip(*runs, strict=True))
            figures = f"{seconds:.1f} | {theirs:.1f} | {seconds / theirs:.2f} | {path.stat().st_size / 1e6:.1f} MB"
            print(
                f"| {Path(model).stem} | {figures} | {height:,.0f} | {their_height:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
