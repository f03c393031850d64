"""Markdown, as a student would see it rendered: comments and struck-out text are not there."""

import html
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from deskmate.plugin import Block, decode, table_rows
from deskmate.text import printable

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(.*?)\n---[ \t]*\n", re.DOTALL)
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|s|del|strike)\b.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
# Only real tags, so that a placeholder such as <your name> survives.
_TAG = re.compile(
    r"(?i)</?(?:(br|p|div|li|tr|h[1-6]|summary)|a|b|center|code|details|em|font|hr|i|img|ol|span|strong|su[bp]"
    r"|table|tbody|t[dh]|thead|u|ul)(?:\s[^<>]*)?/?>"
)


def read_markdown(data: bytes) -> Iterator[Block]:
    # Its closing rule would otherwise turn the front matter into a heading.
    text = _FRONT_MATTER.sub("\\1\n\n", printable(decode(data)))
    yield from _blocks(SyntaxTreeNode(MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)))


def _blocks(node: SyntaxTreeNode) -> Iterator[Block]:
    match node.type:
        case "heading":
            yield Block(_text(node), heading_level=int(node.tag[1]))
        case "paragraph":
            item = node.parent
            number = (
                f"{item.info}. " if item and item.type == "list_item" and item.info and node is item.children[0] else ""
            )
            yield Block(number + _text(node))
        case "fence" | "code_block":
            yield Block(node.content)
        case "html_block":
            yield Block(_without_html(node.content))
        case "table":
            rows = [[_text(cell) for cell in row.children] for part in node.children for row in part.children]
            yield from table_rows(rows, has_heads=True)
        case _:
            for child in node.children:
                yield from _blocks(child)


def _text(node: SyntaxTreeNode) -> str:
    return _without_html(_inline_html(node)).strip()


def _inline_html(node: SyntaxTreeNode) -> str:
    inner = "".join(map(_inline_html, node.children))
    match node.type:
        case "text" | "code_inline":
            return html.escape(node.content)
        case "html_inline":
            return node.content
        case "softbreak":
            following = node.next_sibling
            starts_anew = following and (
                following.type == "strong" or re.match(r"[A-Z][\w ]{1,30}: ", following.content)
            )
            return "\n" if starts_anew else " "
        case "hardbreak":
            return "\n"
        case "s":
            return ""
        case "link":
            address = html.escape(str(node.attrs["href"]).removeprefix("mailto:"))
            return f"{inner} ({address})" if address != inner and not address.startswith("#") else inner
    return inner


def _without_html(markup: str) -> str:
    return html.unescape(_TAG.sub(lambda tag: "\n" if tag[1] else " ", _UNSEEN.sub("", markup)))
