"""Where Slack and Discord differ from what one would assume: threads, roles, links, sizes, files and time limits."""

import asyncio
from datetime import UTC, datetime, timedelta

import discord
import pytest

from chats import discord_chat, slack_chat
from conftest import SYLLABUS, add, eventually
from deskmate.chat import commands
from deskmate.chat.discord import direct_messages
from deskmate.chat.slack import blocks
from deskmate.chat.slack import gateway as slack_gateway
from deskmate.delivery.cards import Card, Prose, Quoted, Title
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.messages import Identity
from discord_limits import direct_message_limit
from loopback_slack import links_of, refusal, text_of

MIDTERM = "When is the first midterm?"


async def test_no_quote_waits_for_discord_to_allow_a_thread(settings):
    async with discord_chat(settings.model_copy(update={"max_wait_seconds": 0})) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        async with chat.thread_cooldown(240) as cooldown:
            rush = [await chat.say(f"student{n}", "qa", MIDTERM, mention=True, wait=False) for n in range(30)]
            await chat.idle()
            assert cooldown.left() > 0 and cooldown.refusals == 1
        answered = [post.raw.reference.message_id for post in chat.posts("qa") if "October 8" in post.text]
        assert sorted(answered) == sorted(question.raw.id for question in rush)

        chat.env.inject_error("POST", "/channels/*/threads", status=400, code=160006)
        question = await chat.say("ann", "full", MIDTERM, mention=True)
        assert ["October 8" in post.text for post in chat.posts("full")] == [True]

        # The bot dies before noting that post, and threads are allowed again when it looks for it.
        await chat.sql(
            "UPDATE posts SET message = NULL WHERE channel = %s RETURNING part", str(question.raw.channel.id)
        )
        async with chat.app.pool.connection() as connection:
            await chat.app.outbox.refresh(connection, channel=str(question.raw.channel.id))
        await chat.idle()
        assert (len(chat.posts("full")), chat.replies(question)) == (1, [])

        post, question = await chat.ask("bo", "full", MIDTERM)
        assert post.raw.channel.id == question.raw.id
        chat.env.inject_error("POST", f"/channels/{question.raw.id}/messages", status=400, code=160006)
        await chat.click("bo", post, "Show source")
        assert chat.posts("full")[-1].raw.reference.message_id == question.raw.id


async def test_a_staff_channel_that_a_role_opens_to_others_is_refused(settings):
    async with discord_chat(settings) as chat:
        guild, allow = chat.env.guild, discord.PermissionOverwrite(view_channel=True)
        roles = {name: guild.create_role(name) for name in ("Student", "Verified", "TA", "Next term")}
        guild.create_role("Admin", permissions=discord.Permissions(administrator=True))
        for person, held in {"prof": ["Verified", "TA"], "ta": ["TA"], "ann": ["Student", "Verified"]}.items():
            user = chat.env.create_user(person)
            chat._people[person] = user, guild.add_member(user, roles=[roles[name] for name in held])
        await chat.enlist("weather")
        for name, role in roles.items():
            overwrites = dict.fromkeys([role, roles["TA"], chat.env.bot.user], allow)
            overwrites[guild.default_role] = discord.PermissionOverwrite(view_channel=False)
            chat._channels[name] = guild.create_text_channel(name, overwrites=overwrites)

        assert "these roles: TA." in await chat.command("prof", "TA", "bind weather staff")
        await chat.command("prof", None, f"staff add {chat.mention('ta')}")
        for name in ("Student", "Verified", "Next term"):
            assert f"these roles: {name}." in await chat.command("prof", name, "bind weather staff")
        assert not await chat.sql("SELECT 1 FROM channels")
        assert "is bound" in await chat.command("prof", "TA", "bind weather staff")


@pytest.fixture
def no_model(settings):
    return settings.model_copy(update={"max_wait_seconds": 0})


async def test_reminders_outlast_discords_limit_on_direct_messages_and_hold_up_no_answer(no_model, monkeypatch):
    monkeypatch.setattr(direct_messages, "_GAP_SECONDS", 0.05)
    monkeypatch.setattr(direct_messages, "_FIRST_PAUSE_SECONDS", 1)
    async with discord_chat(no_model) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await chat.ask("ann", "qa", MIDTERM)
        students = {f"student{n}": Identity("discord", chat.user(f"student{n}")) for n in range(20)}

        async def remind(text):
            async with chat.app.pool.connection() as connection:
                for student in students.values():
                    await chat.app.outbox.put(
                        connection, Outgoing.to(student, PostKind.NOTICE, text, notice=text), -100
                    )

        with direct_message_limit(chat.env, most=8, seconds=600) as limit:
            await remind("Homework 1")
            await eventually(lambda: limit.refusals)
            question = await chat.say("bo", "qa", MIDTERM, mention=True, wait=False)
            await eventually(lambda: chat.replies(question) and limit.refusals > 1)
            assert limit.opened == 8
            limit.ends = 1
            await chat.idle()
            await remind("Homework 2")
            await chat.idle()
        assert limit.opened == 20 and limit.refusals < 8
        for name in students:
            assert [post.text for post in chat.posts(None, person=name)] == ["Homework 1", "Homework 2"]


async def test_discord_reads_forwarded_messages_and_sends_a_late_result_directly(no_model):
    async with discord_chat(no_model) as chat:
        await chat.enlist("weather")
        await chat.command("prof", "news", "bind announcements")
        await chat.command("prof", "news", "set time-zone UTC")
        files = [("plan.txt", b"The essay is due on May 9.")]
        original = await chat.say("prof", "other", "No lab tomorrow.", files=files)
        written = datetime.now(UTC) - timedelta(days=3)
        chat.env.backend.get_message(original.raw.channel.id, original.raw.id).timestamp = written.isoformat()
        await chat._member("prof").forward(original.raw, chat._channel("news"))
        await chat.idle()
        meant = written + timedelta(days=1)
        assert f"No lab [{meant:%A, %B} {meant.day}]." in await chat.stored_words()
        assert "May 9" in (await chat.ask("ann", "qa", "When is the essay due?"))[0].text

        chat.env.inject_error("POST", "/webhooks/*", status=401, code=50027, message="Invalid Webhook Token")
        assert "plan.txt" not in await chat.command("prof", "news", "docs")
        late = chat.posts(None, person="prof")[-1].text
        assert late.startswith("Your command has finished") and "plan.txt" in late


async def test_slack_connects_files_a_late_result_and_a_refreshed_socket(no_model, monkeypatch):
    async with slack_chat(no_model) as chat:
        slack = chat.slack
        await chat.enlist("weather")
        await chat.command("prof", "staff", "bind staff")
        files = [("plan.txt", b"The essay is due on May 9.")]
        await slack.say("for students", "GSTAFF", "UPROF", files, is_shared=True)
        await chat.idle()
        assert "plan.txt: added" in text_of(slack.posts[-1])
        files = [("question.txt", b"When is the essay due?", "text/plain")]
        await slack.say("<@UBOT>", "CQA", "UANN", files, is_shared=True)
        await chat.idle()
        assert "May 9" in text_of(slack.posts[-1])

        slack.calls.clear()
        for _ in range(2):
            await slack.refresh_socket()
        await chat.say("bo", "qa", "When is the essay due?", mention=True)
        [last] = await chat.sql("SELECT now() AS at")
        while not await chat.sql("SELECT FROM gateways WHERE least(heard_until, connected_at) > %s", last["at"]):
            await asyncio.sleep(0.1)
        assert len(slack.finished()) == 2 and "conversations.history" not in slack.calls

        async def slow(call):
            await asyncio.sleep(0.2)
            return "12 pages were added."

        monkeypatch.setitem(commands._COMMANDS, "slow", slow)
        monkeypatch.setattr(slack_gateway, "_ACKNOWLEDGE_SECONDS", 0)
        slack.is_response_url_expired = True
        await chat.command("prof", "staff", "slow")
        await eventually(lambda: any("12 pages" in post.text for post in chat.posts(None, person="prof")))


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("Sign in:\nhttp://localhost:8750/sign-in?token=a-b_", ["http://localhost:8750/sign-in?token=a-b_"]),
        (
            "Use https://zoom.test/j/1?pwd=a&b=2, or (https://b.test/x).",
            ["https://zoom.test/j/1?pwd=a&b=2", "https://b.test/x"],
        ),
        ("See “https://wiki.test/Front_(weather)”!", ["https://wiki.test/Front_(weather)"]),
        ("<https://evil.test|the syllabus> [here](https://b.test)", ["https://evil.test", "https://b.test"]),
        ("javascript:alert(1) file:///etc/passwd slack://open notes.md http://", []),
    ],
)
def test_addresses_are_links_in_slack_and_the_rest_stays_text(text, addresses):
    cards = [blocks.lay_out(Card([piece(text)]), "key")[0].body for piece in (Prose, Quoted, Title)]
    for message in (*cards, blocks.private_reply(text)):
        assert links_of(message) == [(address, address) for address in addresses]
        assert text_of(message) == text and not refusal(message)


def test_a_link_gets_its_scheme_in_slack_and_code_gets_no_link():
    [message] = blocks.lay_out(Card([Quoted("At www.uni.test/wx.\nget('https://b.test')", frozenset({1}))]), "key")
    assert links_of(message.body) == [("www.uni.test/wx", "https://www.uni.test/wx")]


@pytest.mark.parametrize("word", ["экзамен ", "期末考试", "🙂 & "])
def test_a_slack_post_in_any_alphabet_is_small_enough_to_be_edited(word):
    messages = [part.body for part in blocks.lay_out(Card([Prose(word * 190), Quoted(word * 900)]), "key")]
    assert not any(map(refusal, messages))
    assert "".join(text_of(messages).split()) == word.replace(" ", "") * 1090
