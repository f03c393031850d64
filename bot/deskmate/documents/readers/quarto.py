"""Quarto and R Markdown. Their additions are rewritten as Markdown and HTML; no code is run."""

import html
import re
from collections.abc import Iterator

from deskmate.documents.readers.front_matter import MarkupFile, parse_page
from deskmate.documents.readers.html_marks import STAFF_ATTRIBUTE
from deskmate.documents.readers.markdown import markdown_blocks
from deskmate.documents.readers.solutions import SOLUTIONS, hide_solutions
from deskmate.plugin import Block, decode
from deskmate.text import printable

_COMPUTED = "(computed value)"
_CONDITIONAL = "conditional parts"
_FENCE = re.compile(r"([ \t>]*+)(`{3,}+|~{3,}+)([^`]*)")
_DIV = re.compile(r"([ \t>]*+):{3,}+(.*)")
_HEADING = re.compile(r"(#{1,6}) (.*?)(?:\{([-.#][^{}]*|[\w-]+=[^{}]*)\}\s*)?")
_SETTING = re.compile(r"""(?<![\w.-])([\w.-]{1,40}) ?= ?("[^"]*"|'[^']*'|[^\s,}]+)""")
_CHUNK_OPTION = re.compile(r"\s*(?:#|//|%%|--) ?\| ?(?:([\w.-]+) ?[:=](.*)|.*)")
_SHORTCODE = r"\{\{< ?(?P<name>[\w-]+)(?P<argument>[^<>\n]{0,500})>\}\}"
_SPAN = r"\[(?P<text>(?:[^\[\]\n]|\[[^\[\]\n]{0,300}\]){0,2000}+)\]\{(?P<attributes>[^{}\n]{0,300})\}"
_INLINE = re.compile(
    rf"(?P<computed>`(?:r|\{{\w+\}}) [^`\n]+`)|(?P<code>`[^`\n]+`)(?:\{{[.=][^{{}}\n]{{0,99}}\}})?|{_SHORTCODE}|{_SPAN}"
    r"|(?<=\))\{(?:[.#]|[\w-]{1,30}=)[^{}\n]{0,300}\}|\{#(?:tbl|eq|fig)-[^{}\n]{0,200}\}"
)
_SECRET_LABEL = re.compile(r"(?i)(?<![a-z])(?:solutions?|soln?|answers?)(?![a-z])")
_OFF, _ON = ("false", "f", "no"), ("true", "t", "yes", "fenced")


def read_quarto(data: bytes) -> list[Block]:
    page = parse_page(printable(decode(data)))
    return hide_solutions(page.with_title(markdown_blocks("\n".join(_rewritten(page)))))


def _rewritten(page: MarkupFile) -> Iterator[str]:
    defaults = {name: value.lower() for name, value in re.findall(r"(?m)^ +(echo|include): *+(\S+)", page.settings)}
    lines = iter(page.body.split("\n"))
    sections: list[tuple[int, int]] = []  # For each open heading with attributes: its level, and the divs around it.
    divs = 0
    for line in lines:
        heading, div = _HEADING.fullmatch(line[:1000]), _DIV.fullmatch(line)
        closes_div = bool(div and not div[2].strip(": \t") and divs)
        while sections and sections[-1][1] == divs and (closes_div or (heading and len(heading[1]) <= sections[-1][0])):
            sections.pop()
            yield "\n</div>\n"
        if fence := _FENCE.fullmatch(line):
            yield _chunk(fence, list(_until_closed(lines, fence[2])), defaults)
        elif div and closes_div:
            divs -= 1
            yield f"{div[1]}\n{div[1]}</div>\n{div[1]}"
        elif div:
            if attributes := div[2].strip("{}: \t"):
                divs += 1
                title = html.escape(_settings(attributes).get("title", ""))
                yield f"{div[1]}\n{div[1]}<div {_html_attributes(attributes)}><p>{title}</p>\n{div[1]}"
        elif heading and heading[3]:
            sections.append((len(heading[1]), divs))
            yield f"\n<div {_html_attributes(heading[3])}>\n\n{heading[1]} {_inline(heading[2], page)}"
        elif re.match(r"(?:Table)?: \S", line):  # A caption would be taken for a last row.
            yield "\n" + _inline(line.partition(":")[2], page)
        elif line.strip() not in (". . .", r"\newpage", r"\pagebreak"):
            yield _inline(line, page)


def _until_closed(lines: Iterator[str], fence: str) -> Iterator[str]:
    for line in lines:
        mark = line.strip(" \t>")
        if mark.startswith(fence) and not mark.strip(fence[0]):
            return
        yield line


def _chunk(fence: re.Match[str], lines: list[str], defaults: dict[str, str]) -> str:
    indent, marks, header = fence.groups()
    header = header.strip()
    code = lines
    what = SOLUTIONS if re.search(r"(?i)\.(?:solution|answer)s?\b", header) else ""
    if header.startswith("{=") or re.match(r"\{(?:comment|css|js)\b", header):
        return "\n".join(["", *lines, ""]) if header == "{=html}" else ""
    if re.match(r"\{\w", header):
        written = [_CHUNK_OPTION.fullmatch(line) for line in lines]
        code = [line for line, option in zip(lines, written, strict=True) if not option]
        own = _settings(header) | {o[1]: o[2].split(" #")[0].strip(" ,\"'") for o in written if o and o[1]}
        options = defaults | {name: value.lower() for name, value in own.items()}
        for call in re.findall(r"opts_chunk\$set\(((?:[^()]|\([^()]*\)){0,1000}+)", "\n".join(code)):
            defaults |= {name: value.lower() for name, value in _settings(" ".join(call.split())).items()}
        switches = [options.get(name, "true") for name in ("echo", "include")]
        if any(switch in _OFF for switch in switches):
            return ""
        names = [_SETTING.sub("", header), *(options.get(name, "") for name in ("label", "tags", "classes", "eval"))]
        is_solution = any(options.get(name, "false") not in _OFF for name in ("solution", "answer"))
        if is_solution or any(map(_SECRET_LABEL.search, [*names, options.get("code-summary", "")])):
            what = SOLUTIONS
        elif any(switch not in _ON for switch in switches):  # Such as echo=params$key.
            what = _CONDITIONAL
    fenced = "\n".join([indent + marks, *code, indent + marks])
    opening = f'{indent}\n{indent}<div {STAFF_ATTRIBUTE}="{what}">\n{indent}'
    return f"{opening}\n{fenced}\n{indent}\n{indent}</div>\n{indent}" if what else fenced


def _settings(attributes: str) -> dict[str, str]:
    return {name: value.strip("\"'") for name, value in _SETTING.findall(attributes[:2000])}


def _html_attributes(attributes: str) -> str:
    settings = _settings(attributes)
    names = _SETTING.sub("", attributes[:2000]).split()
    classes = [name.lstrip(".") for name in names if not name.startswith("#")] + settings.get("class", "").split()
    classes += ["solution"] if any(name.startswith("#sol-") for name in names) else []
    conditions = {name: value for name, value in settings.items() if name.startswith(("when-", "unless-"))}
    what = "speaker notes" if "notes" in classes else ""
    is_hidden = settings.get("visibility") == "hidden"
    if "content-hidden" in classes or "content-visible" in classes:
        if all(name.endswith("-format") for name in conditions):
            # The page is read as HTML.
            holds = all(value.startswith("html") == name.startswith("when") for name, value in conditions.items())
            is_hidden = holds == ("content-hidden" in classes)
        else:
            what = SOLUTIONS if any(map(_SECRET_LABEL.search, conditions.values())) else _CONDITIONAL
    written = {"class": " ".join(classes), "style": settings.get("style", ""), STAFF_ATTRIBUTE: what}
    return " ".join(f'{name}="{html.escape(value)}"' for name, value in written.items()) + " hidden" * is_hidden


def _inline(line: str, page: MarkupFile) -> str:
    def rewrite(found: re.Match[str]) -> str:
        if found["computed"]:
            return _COMPUTED
        if found["attributes"] is not None:
            return f"<span {_html_attributes(found['attributes'])}>{_inline(found['text'], page)}</span>"
        argument = (found["argument"] or "").strip()
        match found["name"]:
            case "meta":
                return page.fields.get(argument.lower(), _COMPUTED)
            case "var" | "env":
                return _COMPUTED
            case "video" | "kbd":
                return argument.split(" ")[0]
        return found["code"] or ""

    return _INLINE.sub(rewrite, line)
