"""The manual against the code: its generated pages, its links, and the paths and settings that it names."""

import re
import runpy
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from deskmate.chat.commands import COMMAND_NAMES
from deskmate.courses.rules import SETTINGS

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """The ids that GitHub gives to the page's headings."""
    parsed = tokens(page)
    headings = [parsed[place + 1].content for place, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link or picture that points into the repository."""
    for child in (child for token in tokens(page) for child in token.children or ()):
        if (address := child.attrGet("href") or child.attrGet("src")) and not (url := urlsplit(address)).scheme:
            yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def test_the_generated_pages_are_current():
    for page, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert page.read_text() == text, f"{page.name} is out of date. Run `make docs`."


def test_every_chat_command_and_course_setting_is_documented():
    commands = (ROOT / "docs/reference/commands.md").read_text().partition("## In Slack and Discord")[2]
    assert set(COMMAND_NAMES) - set(re.findall(r"`(\w+)", commands)) == set()
    settings = (ROOT / "docs/instructors/course.md").read_text()
    assert [name for name in SETTINGS if f"| `{name.replace('_', '-')}` |" not in settings] == []


def test_links_resolve_and_reach_every_page():
    found = [(page, target, anchor) for page in PAGES for target, anchor in links(page)]
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
    assert set(PAGES) - {target for page, target, _ in found if page.name == "README.md"} == {ROOT / "README.md"}


def test_pages_that_messages_and_comments_name_exist():
    patterns = "bot/**/*.py", "bot/**/*.html", "plugins/**/*.py", "deploy/*", "*.yml", "Dockerfile", "*.md"
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    named = {page for file in files for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text())}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_the_guides_to_the_code_name_files_and_definitions_that_exist():
    """They write a path as `search/rerank.py`, and a name in that file as `search/rerank.py:name`."""
    text = (ROOT / "CONTRIBUTING.md").read_text() + (ROOT / "docs/architecture.md").read_text()
    named = re.findall(r"`([\w/]+(?:/|\.py|\.sql))(?::([\w.]+))?`", text)
    missing = []
    for path, name in named:
        file = next((base / path for base in (ROOT / "bot/deskmate", ROOT) if (base / path).exists()), None)
        definitions = [rf"(?m)^(\s*(async def|def|class) )?{part}\b" for part in name.split(".") if part]
        if not (file and all(re.search(definition, file.read_text()) for definition in definitions)):
            missing.append((path, name))
    assert named and missing == []
