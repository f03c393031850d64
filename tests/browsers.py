"""Chromium on the console that `consoles.py` serves, and the accessibility check for its pages."""

import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

from axe_playwright_python.async_playwright import Axe
from playwright.async_api import async_playwright, expect

from consoles import link_for

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=45_000)


@asynccontextmanager
async def chromium():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


async def follow(control):
    """Clicks a link or a form's button, and waits until the next page has run its scripts.

    A plain click returns sooner, when the page's text is there but its keys, uploads and buttons may do nothing yet.
    """
    async with control.page.expect_navigation():
        await control.click()


@asynccontextmanager
async def page_at(browser, link, **options):
    """A page that has signed in with the link. A script's error, or a breach of the content policy, fails the test."""
    page, faults = await browser.new_page(viewport=DESKTOP, **options), []
    page.set_default_timeout(45_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    await page.goto(link)
    await follow(page.get_by_role("button", name="Sign in"))
    yield page
    assert not faults


@asynccontextmanager
async def signed_in_page(chat, person):
    """Starts Chromium and signs in. For a second person, call `page_at` with `page.context.browser`."""
    async with chromium() as browser, page_at(browser, await link_for(chat, person)) as page:
        yield page


async def check_accessible(page, name=""):
    """Fails if axe-core has a serious or critical finding, or if the page is too wide for a phone.

    With SCREENSHOTS set to a folder, a page that is given a name is also saved there, at both sizes.
    """
    findings = (await Axe().run(page)).response["violations"]
    assert not [
        (finding["id"], node["html"], node["failureSummary"])
        for finding in findings
        if finding["impact"] in ("serious", "critical")
        for node in finding["nodes"]
    ]
    for label, size in (("phone", PHONE), ("desktop", DESKTOP)):
        await page.set_viewport_size(size)
        if name and (folder := os.environ.get("SCREENSHOTS")):
            await page.evaluate("scrollTo(0, 0)")
            await page.screenshot(path=Path(folder) / f"{name}-{label}.png", full_page=True, caret="initial")
        assert await page.evaluate("document.documentElement.scrollWidth") <= size["width"], f"Too wide on a {label}."
