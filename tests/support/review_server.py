"""The installed `dawnchorus review`, and Chromium on its page. The benchmark uses these too."""

import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import httpx
from support.surveys import DAWNCHORUS


class ReviewServer:
    def __init__(self, root, *flags):
        arguments = ["review", "--survey", str(root), "--no-browser", "--port", "0", "--reviewer", "script", *flags]
        self.process = subprocess.Popen([DAWNCHORUS, *arguments], stdout=subprocess.PIPE, encoding="utf-8")
        self.url = re.search(r"http\S+", self.process.stdout.readline())[0]
        self.origin = self.url.partition("?")[0]
        self.client = httpx.Client(base_url=self.origin, timeout=300, trust_env=False)
        assert self.client.get(self.url).status_code == 303

    def call_api(self, endpoint, **body):
        return self.client.post(f"api/{endpoint}", json=body).raise_for_status().json()

    def send_interrupt(self):
        """Send Ctrl-C, and return the command's output."""
        self.process.send_signal(signal.SIGINT)
        return self.process.communicate(timeout=300)[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.kill()
        self.process.communicate()


@contextmanager
def open_page(url):
    """Yield a page that accepts key presses. Fail on a script error or on a request to another origin."""
    from playwright.sync_api import sync_playwright

    errors, origin = [], url.partition("?")[0]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
        page.set_default_timeout(300_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: request.url.startswith((origin, "data:")) or errors.append(request.url))
        page.goto(url)
        wait_until_idle(page)
        yield page
        browser.close()
    assert errors == []


def wait_until_idle(page):
    page.wait_for_selector("body[aria-busy=false]")


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        wait_until_idle(page)


def switch_page(page, name, selector):
    page.click(f"nav >> text={name}")
    page.wait_for_selector(selector)


def type_name(page, text):
    page.wait_for_selector("#picker[open]")
    page.keyboard.type(text)
    page.keyboard.press("Enter")
    page.wait_for_selector("body[aria-busy=false], #picker[open] #picker-doubt:not(:empty)")


def drag_mouse(page, *corners):
    page.mouse.move(*corners[:2])
    page.mouse.down()
    page.mouse.move(*corners[2:])
    page.mouse.up()
    if not page.locator("#picker[open]").count():
        wait_until_idle(page)
