"""`make pictures`: retake docs/screenshot.png and the pictures of the Czech quick start, in Chromium."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, Locator, Page, sync_playwright

ROOT = Path(__file__).parents[1]
PICTURES = ROOT / "docs" / "pictures"


@contextmanager
def serving() -> Iterator[str]:
    """The address of a server that has no corrections yet."""
    command = [sys.executable, "-m", "tridic", "serve", "--port", "0"]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"TRIDIC_HOME": home}
        with subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.PIPE, text=True) as server:
            try:
                yield next(found[0] for line in server.stderr or () if (found := re.search(r"http://\S+", line)))
            finally:
                server.terminate()


def open_page(browser: Browser, address: str, locale: str, width: int) -> Page:
    page = browser.new_page(locale=locale, viewport={"width": width, "height": 760})
    page.set_default_timeout(180_000)
    page.add_init_script("localStorage.setItem('tridic.name', 'Jana')")
    page.goto(address)
    page.locator("#tasks a").wait_for()
    return page


def send_catalogue(page: Page) -> None:
    page.locator("#file").set_input_files(ROOT / "examples" / "katalog.csv")
    page.locator("#rows tr").first.wait_for()


def take(part: Page | Locator, path: Path) -> None:
    part.screenshot(path=path)
    with Image.open(path) as picture:
        picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
            path, optimize=True
        )


def take_all(browser: Browser, address: str) -> None:
    page = open_page(browser, address, "en-GB", 1280)
    send_catalogue(page)
    take(page, ROOT / "docs" / "screenshot.png")

    page = open_page(browser, address, "cs-CZ", 1280)
    take(page, PICTURES / "start.png")
    send_catalogue(page)
    page.get_by_label("Jen ke kontrole").check()
    page.locator("#rows tr:not(.review)").first.wait_for(state="detached")
    page.locator("#rows .confirm").first.click()
    page.locator("#rows .checked").wait_for()
    take(page.locator(".sheet"), PICTURES / "review.png")
    page.locator("#rows tr").nth(1).get_by_label("Úroveň").select_option("2. stupeň ZŠ")
    page.get_by_role("button", name="Doučit model").click()
    page.get_by_role("button", name="Vrátit předchozí model").wait_for()
    page.set_viewport_size({"width": 1000, "height": 250})
    page.evaluate("scrollTo(0, 0)")
    take(page, PICTURES / "teach.png")


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with serving() as address, socket.socket() as closed, sync_playwright() as playwright:
        closed.bind(("127.0.0.1", 0))  # As the browser's proxy, it keeps Chromium from calling out.
        proxy = f"--proxy-server=127.0.0.1:{closed.getsockname()[1]}"
        take_all(playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[proxy]), address)
