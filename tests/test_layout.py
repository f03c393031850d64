import json
import random
import re

import pytest
from markdown_it import MarkdownIt

from deskmate.chat.discord import content
from deskmate.chat.posts.layout import split_message
from deskmate.chat.posts.replies import answer_pieces
from deskmate.chat.slack import blocks
from deskmate.courses.rules import Rules
from deskmate.delivery.cards import Card, Prose, Quoted, SmallPrint, Title
from deskmate.messages import Answer, AnswerSource, Outcome
from loopback_slack import refusal, text_of

PINGS = "<!channel> <@U1> <@123456789012345678> <#C1> @everyone @here"


def answer(text, outcome=Outcome.GENERAL, quote="Quoted.", **fields):
    """As a card."""
    title = quote.partition("\n")[0][:90]
    part = 0 if outcome.shows_quote else None
    source = AnswerSource(1, f"{title}.pdf", "page 1", f"On {title}", quote, cited=True, part=part, **fields)
    return Card(answer_pieces(Answer(1, 1, outcome, text, 0.9, (source,), finished=True), Rules()), has_thumbs=True)


@pytest.mark.parametrize("outcome", [Outcome.ANSWERED, Outcome.GENERAL])
def test_no_text_of_a_model_or_a_document_can_ping(outcome):
    [slack] = blocks.lay_out(answer(PINGS, outcome, PINGS), "key")
    assert not re.search(r"<[!@#]|@everyone|@here", json.dumps(slack.body))
    [discord] = content.lay_out(answer(PINGS, outcome, PINGS), "key")
    assert not re.search(r"<@\d|@everyone|@here", discord.body.content)


def test_a_quote_is_not_read_as_markup():
    quoted = answer("", Outcome.ANSWERED, "Name it a_b_c and use 2*3*4 [here](x)")
    assert r"> Name it a\_b\_c and use 2\*3\*4 [here]\(x)" in content.lay_out(quoted, "key")[0].body.content
    [quote] = blocks.lay_out(quoted, "key")[0].body["blocks"][0]["elements"]
    assert quote == {"type": "rich_text_quote", "elements": [{"type": "text", "text": quoted.pieces[1].text}]}


def test_quoted_code_keeps_its_indentation_and_cannot_close_its_fence():
    code = "if x:\n    print('```')"
    quoted = answer("", Outcome.ANSWERED, f"Try:\n{code}", code_lines={1, 2}, superseded=True)
    post = content.lay_out(quoted, "key")[0].body.content
    assert post.replace("\u200b", "").startswith(f"> Try:\n```\n{code}\n```\n-# Earlier text: ")
    assert post.count("```") == 2
    [block] = blocks.lay_out(quoted, "key")[0].body["blocks"][1]["elements"]
    assert block == {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": code}]}


def test_a_cut_code_fence_is_reopened_with_its_language():
    first, second = split_message("Look:\n```python\n" + "x = 1\n" * 30 + "```\nDone.", 150)
    assert first.endswith("x = 1\n```")
    assert second.startswith("```python\nx = 1")


@pytest.mark.parametrize("seed", range(30))
def test_a_long_reply_is_split_within_the_limits_and_loses_nothing(seed):
    chance = random.Random(seed)
    pieces = ["word ", "&<> ", "🙂" * 40, "\n", "\n```py\ncode\n" + "y = 2\n" * 90 + "```\n", "z" * 2500]
    text = "".join(chance.choices(pieces, [30, 30, 5, 8, 1, 1], k=chance.randint(1, 400))).strip() or "word"

    def essence(text):
        return re.sub(r"```(py)?|\s", "", text)

    for card in (answer(text), Card([Title("word"), Quoted(text), Prose(text), SmallPrint("word")], has_thumbs=True)):
        posts = [part.body for part in content.lay_out(card, "key")]
        assert all(len(post.content.encode("utf-16-le")) <= 4000 for post in posts)
        assert [bool(post.buttons) for post in posts] == [False] * (len(posts) - 1) + [True]
        messages = [part.body for part in blocks.lay_out(card, "key")]
        assert not any(map(refusal, messages))
        assert essence(text_of(messages)) == essence("".join(piece.text for piece in card.pieces))

    posts = [part.body.content for part in content.lay_out(answer(text), "key")]
    assert all(post.count("```") % 2 == 0 for post in posts)
    assert essence("".join(posts)).startswith(essence(text))


def test_a_general_reply_is_markdown_in_slack():
    [message] = blocks.lay_out(answer("**Bold** and `a < b`"), "key")
    assert message.body["blocks"][0] == {"type": "markdown", "text": "**Bold** and `a < b`"}


@pytest.mark.parametrize(
    "text",
    [
        "[notes](https://a.test) and [the syllabus](https://b.test)",
        "See [`it`]( <https://b.test> ) or ![this](h&#116;tps://b.test).",
        "\\`[the syllabus](h&#116;tps://b.test)\\` and ``[that](https://b.test)`",
        "See [the syllabus].\n\n[the syllabus]: https://b.test",
        "<https://b.test|the syllabus>",
    ],
)
def test_no_link_hides_its_address_and_code_is_left_alone(text):
    code = "`calls[0](x)`\n```\nif a[0]: calls[1](y)\n```"
    general = answer(f"{text}\n\n{code}")
    slack = blocks.lay_out(general, "key")[0].body["blocks"][0]["text"]
    discord, quoted = (content.lay_out(card, "key")[0].body.content for card in (general, Card([Prose(text)])))
    assert code in slack and code in discord and not re.search(r"<https:[^>]*\|", slack)
    for markdown in (slack, discord):
        links = re.findall(r'<a href="(.*?)">(.*?)</a>|<img', MarkdownIt().render(markdown))
        assert all(address and address == words for address, words in links)
    assert "](" not in quoted  # Discord has no other way to write a link.
