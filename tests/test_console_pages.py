"""The console's general pages in Chromium."""

from browsers import check_accessible, signed_in_page
from conftest import SYLLABUS, add
from consoles import console


async def test_an_instructor_runs_a_course(settings):
    async with console(settings) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await chat.enlist("weather")
        async with signed_in_page(chat, "prof") as page:
            for name in ("Documents", "Settings"):
                await page.get_by_role("link", name=name).click()
                await check_accessible(page, name.lower())
