"""A course in chat, from upload to correction. Every test runs on Slack and on Discord."""

import asyncio
import io
import zipfile
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from PIL import Image, ImageDraw, ImageFont

from chats import discord_chat, slack_chat
from conftest import SYLLABUS, add, eventually
from deskmate.services.ratings import stored_ratings
from samples import pdf

MIDTERM = "When is the first midterm?"
FEE = "Is there a parking fee?"
HOMEWORK = b"# Homework 3\n\nHomework 3 is due on October 14.\n"


@pytest.fixture(params=[slack_chat, discord_chat], ids=["slack", "discord"])
async def bare(request, settings):
    async with request.param(settings) as chat:
        yield chat


@pytest.fixture
async def chat(bare):
    """With a course, its instructor, an assistant and a staff channel."""
    await add(bare.app, "weather", "syllabus.md", SYLLABUS)
    await bare.enlist("weather")
    await bare.command("prof", None, f"staff add {bare.mention('ta')}")
    await bare.command("prof", "staff", "bind staff")
    return bare


async def test_from_nothing_through_an_upload_and_an_announcement_to_a_correction(bare):
    chat = bare
    assert "Only staff" in await chat.command("ann", "qa", "bind weather")
    assert "wrong, used or too old" in await chat.command("ann", None, "join 1234")
    await chat.enlist("weather")
    assert "is public" in await chat.command("prof", "qa", "bind weather staff")
    for channel, words in (("qa", "Weather"), ("staff", "weather staff"), ("news", "announcements")):
        assert "bound to weather" in await chat.command("prof", channel, f"bind {words}")
    assert "I'm a bot" in chat.posts("qa")[0].text
    assert "ta" in (await chat.command("prof", "staff", f"staff add {chat.mention('ta')}")).split("\n")
    assert "Only instructors" in await chat.command("ta", "staff", f"staff instructor {chat.mention('ta')}")

    syllabus = pdf(
        ["# Exams", "The first midterm is on October 8."], ["# Homework", "Homework 3 is due on October 14."]
    )
    upload = await chat.say("ta", "staff", "Here is the syllabus", files=[("syllabus.pdf", syllabus)])
    assert "syllabus.pdf: added in weather, and it is staff-only" in chat.replies(upload)[0].text
    await chat.click("ta", chat.replies(upload)[0], "Publish")
    post, question = await chat.ask("ann", "qa", "When is HW3 due?")
    assert "October 14" in post.text and "syllabus.pdf, page 2" in post.text
    assert "I'm a bot" in post.text
    await chat.click("bo", post, "Show source")
    assert "already" in await chat.click("ann", post, "Show source")
    [_, page] = chat.replies(question)
    assert page.text == "syllabus.pdf, page 2"
    assert Image.open(io.BytesIO(page.picture)).convert("L").getextrema() == (0, 255)

    await chat.say("ann", "news", "HW3 is extended to December 24!")
    announcement = await chat.say("prof", "news", "HW3 is extended to October 16.", wait=False)
    post, asked = await chat.ask("ann", "qa", "When is HW3 due?")
    assert post.text.index("October 16") < post.text.index("October 14")
    assert "December" not in post.text and "I'm a bot" not in post.text
    await chat.click("ann", post, "Show source")
    assert any("Open the announcement" in source.buttons for source in chat.replies(asked))
    await chat.edit(announcement, "HW3 is extended to October 18.")
    assert "October 18" in (await chat.ask("bo", None, "When is HW3 due?"))[0].text
    await eventually(lambda: "October 16" not in " ".join(post.text for post in chat.replies(asked)))
    await chat.delete(announcement)
    assert "October 18" not in (await chat.ask("bo", None, "When is homework 3 due?"))[0].text

    wrong, first = await chat.ask("ann", "qa", MIDTERM)
    _, second = await chat.ask("cy", None, "what day is midterm 1")
    assert "sent it to staff" in await chat.click("ann", wrong, "👎", typing="It was moved in class.")
    [ticket] = chat.tickets()
    assert all(part in ticket.text for part in ("Rated down", MIDTERM, "It was moved in class.", "October 8"))
    assert "Only staff" in await chat.click("guest", ticket, "Correct")
    await chat.click("ta", ticket, "Correct", typing="It is on October 9. @everyone")
    for said in (first, second):
        *_, old, correction = chat.replies(said)
        assert "October 8" not in old.text
        assert correction.text.startswith("Correction from staff") and "October 9" in correction.text
    reused, third = await chat.ask("di", "qa", "What is the date of midterm 1?")
    assert "October 9" in reused.text and "Staff gave this answer" in reused.text
    assert "October 9" not in (await chat.ask("di", "qa", "What is the date of midterm 2?"))[0].text

    await chat.click("prof", chat.tickets()[0], "Retract", typing="")
    for said in (first, second, third):
        assert "retracted the earlier answer" in chat.replies(said)[-1].text
        assert "October 9" not in " ".join(post.text for post in chat.replies(said))
    assert "won't give it again" in (await chat.ask("ed", None, MIDTERM))[0].text
    async with chat.app.pool.connection() as connection:
        assert [row["reason"] async for row in stored_ratings(connection, None)] == ["It was moved in class."]


async def test_the_queue_groups_like_questions_reminds_and_keeps_private_things_private(chat):
    post, first = await chat.ask("ann", "qa", FEE)
    assert "passed this on to staff" in post.text
    _, second = await chat.ask("bo", "qa", "do we have to pay a fee for parking")
    private, third = await chat.ask("cy", None, "Is there a fee for parking?")
    await chat.react("cy", private, "👎")
    await chat.click("cy", private, "Ask staff")  # The form asks for consent, and is closed.
    [ticket] = chat.tickets()
    assert "asked 2 times" in ticket.text and "Is there a fee for parking?" not in ticket.text
    await chat.click("cy", private, "Ask staff", typing="")
    await chat.click("ta", ticket, "Claim")
    assert "Claim" not in chat.tickets()[0].buttons
    assert "asked 3 times" in chat.tickets()[0].text and "Claimed by ta" in chat.tickets()[0].text
    assert "1 waiting" in await chat.command("ta", "staff", "queue")

    await chat.sql("UPDATE tickets SET raised_at = now() - interval '13 hours' RETURNING id")
    [_, reminder] = await eventually(lambda: len(chat.tickets()) == 2 and chat.tickets())
    await chat.idle()
    assert "Overdue" in reminder.text
    await chat.click("ta", reminder, "Answer", typing="The fee is $20.")
    for said in (first, second, third):
        assert chat.replies(said)[-1].text.startswith("Answer from staff") and "$20" in chat.replies(said)[-1].text
    assert all("Settled" in ticket.text for ticket in chat.tickets())
    assert "$20" in (await chat.ask("di", None, FEE))[0].text
    await add(chat.app, "weather", "fees.txt", "The parking fee is $35.")
    assert "$20" not in (await chat.ask("di", None, FEE))[0].text

    matter = "My grandmother died, can I take the first midterm later?"
    post, personal = await chat.ask("ed", "qa", matter)
    if "Ask the instructor" in post.buttons:
        assert "instructor alone" in await chat.click("ed", post, "Ask the instructor")
    [ticket] = chat.tickets(None, "prof")
    assert "grandmother" in ticket.text and "personal matter of ed" in ticket.text
    assert "grandmother" not in str([chat.posts("staff"), chat.posts(None, person="ta")])
    assert "grandmother" not in await chat.command("ta", "staff", "queue")
    await chat.click(
        "prof", ticket, next(b for b in ticket.buttons if b in ("Answer", "Correct")), typing="Take it on the 20th."
    )
    assert "the 20th" in chat.posts(None, person="ed")[-1].text
    assert "the 20th" not in " ".join(post.text for post in chat.replies(personal))
    assert "the 20th" not in (await chat.ask("fy", None, matter))[0].text


async def test_an_answer_from_staff_stays_with_its_readers_its_thread_and_its_day(chat):
    async def answer(post, text):
        if "Ask staff" in post.buttons:
            await chat.click("ta", post, "Ask staff")
        ticket = chat.tickets()[-1]
        await chat.click("prof", ticket, "Correct" if "Correct" in ticket.buttons else "Answer", typing=text)

    await answer((await chat.ask("ta", "staff", "What is on the final exam?"))[0], "Only tornadoes.")
    assert "tornadoes" not in (await chat.ask("ann", None, "What is on the final exam?"))[0].text

    _, thread = await chat.ask("ann", "qa", "When is HW3 due?")
    await answer((await chat.ask("ann", thread, "Can we work in pairs?"))[0], "Pairs are fine there.")
    assert "fine there" not in (await chat.ask("bo", None, "Can we work in pairs?"))[0].text

    await answer((await chat.ask("ann", "qa", MIDTERM))[0], "It is tomorrow.")
    assert "It is tomorrow." in (await chat.ask("cy", None, MIDTERM))[0].text
    await chat.sql("UPDATE rulings SET ruled_at = ruled_at - interval '2 days' RETURNING id")
    assert "won't give it again" in (await chat.ask("di", None, MIDTERM))[0].text


async def test_the_three_modes(chat):
    assert not chat.replies(await chat.say("ann", "qa", MIDTERM))
    _, thread = await chat.ask("ann", "qa", MIDTERM)
    await chat.say("bo", thread, "lol same, I forgot too")
    await chat.say("ann", thread, "thanks!")
    await chat.say("ann", thread, "and the second one?")
    assert ["November 12" in post.text for post in chat.replies(thread)] == [False, True]

    await chat.command("ta", "qa", "mode all")
    for chatter in ("anyone up for pizza after the exam?", "good luck everyone!!", f"{chat.mention('bo')} {MIDTERM}"):
        assert not chat.replies(await chat.say("ann", "qa", chatter))
    assert not chat.replies(await chat.say("ta", "qa", "Has everyone seen when the final exam is?"))
    assert "pizza" not in await chat.stored_words()
    thread = await chat.say("ann", "qa", "when's the final exam")
    assert "December 15" in chat.replies(thread)[0].text
    await chat.say("ta", thread, "I'll take this one.")
    await chat.say("ann", thread, "Where is the final exam?")
    assert len(chat.replies(thread)) == 1
    await chat.ask("ann", thread, MIDTERM)
    assert len(chat.replies(thread)) == 2

    await chat.command("ta", "qa", "mode drafts")
    waiting, thread = await chat.ask("bo", "qa", MIDTERM)
    silent = await chat.say("cy", "qa", "when is midterm 1")
    assert "October" not in waiting.text and not chat.replies(silent)
    [draft] = chat.tickets()
    assert "My draft" in draft.text and "October 8" in draft.text
    await chat.click("ta", draft, "Approve")
    assert "Approve" not in chat.tickets()[0].buttons
    for said in (thread, silent):
        assert (
            chat.replies(said)[-1].text.startswith("Approved by staff") and "October 8" in chat.replies(said)[-1].text
        )
    assert "deserve a person" in chat.replies(await chat.say("di", "qa", "honestly I want to kill myself"))[0].text


async def test_files_edits_deletions_and_erasure(chat):
    picture, png = Image.new("RGB", (900, 120), "white"), io.BytesIO()
    ImageDraw.Draw(picture).text((20, 35), "When is the final exam?", "black", ImageFont.load_default(40))
    picture.save(png, "PNG")
    assert "December 15" in (await chat.ask("ann", None, "", files=[("image.png", png.getvalue())]))[0].text
    paste = ("I was thinking about the sky today. " * 1400 + MIDTERM).encode()
    post, _ = await chat.ask("ann", None, "", files=[("message.txt", paste), ("broken.png", b"\x89PNG")])
    assert "October 8" in post.text and "couldn't read an attached file" in post.text
    assert "can't read that file" in (await chat.ask("ann", None, "", files=[("a.exe", b"MZ")]))[0].text

    post, question = await chat.ask("bo", "qa", f"{MIDTERM} zebra")
    await chat.click("bo", post, "Ask staff")
    await chat.edit(question, f"{chat.mention()} When is the final exam? okapi")
    [post], [ticket] = chat.replies(question), chat.tickets()
    assert "December 15" in post.text and "okapi" in ticket.text
    assert "zebra" not in await chat.stored_words()
    await chat.delete(question)
    assert (chat.replies(question), chat.tickets()) == ([], [])
    assert "okapi" not in await chat.stored_words()

    post, question = await chat.ask("cy", "qa", f"{FEE} gnu")
    await chat.click("cy", post, "👎", typing="wombat")
    assert "go ahead" in await chat.command("cy", None, "forget")
    assert "1 question" in await chat.command("cy", None, "forget me")
    assert (chat.replies(question), chat.tickets()) == ([], [])
    stored = await chat.stored_words()
    assert not any(word in stored for word in (" gnu", "wombat", chat.user("cy")))


async def test_only_staff_change_documents_and_nothing_staff_only_gets_out(chat):
    secret, question = "The vault code is 7431.", "What is the vault code?"
    refused = await chat.say("guest", "staff", "", files=[("rumour.txt", b"The first midterm is cancelled.")])
    assert "Only staff" in chat.replies(refused)[0].text
    await chat.say("ann", None, "add this", files=[("rumour.txt", b"The first midterm is cancelled.")])
    unclear = await chat.say(
        "ta", "staff", "don't let them see this before Monday", files=[("plan.txt", secret.encode())]
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in (
            ("hw3.md", HOMEWORK),
            ("hw3_solutions.txt", secret),
            ("exam2.txt", "Name a cloud."),
            ("bad.pdf", ""),
        ):
            archive.writestr(name, text)
    await chat.say("prof", None, "", files=[("week 3.zip", packed.getvalue())])
    assert "bad.pdf was not added" in chat.posts(None, person="prof")[-1].text
    await chat.click("prof", chat.posts(None, person="prof")[-1], "Publish")
    assert (await chat.command("ta", "staff", "docs")).split("\n")[1:] == [
        "exam2.txt: staff-only",
        "hw3.md",
        "hw3_solutions.txt: staff-only",
        "syllabus.md",
    ]
    assert "Only staff" in await chat.command("ann", "qa", "show hw3_solutions.txt")
    assert "Only staff" in await chat.click("guest", chat.replies(unclear)[0], "Add for students")
    await chat.click("ta", chat.replies(unclear)[0], "Add for staff only")
    assert "7431" not in (await chat.ask("prof", "qa", question))[0].text

    await chat.click("ta", chat.replies(unclear)[0], "Publish")
    post, thread = await chat.ask("ann", "qa", question)
    assert "7431" in post.text
    await chat.click("ann", post, "Show source")
    await chat.click("ann", post, "Ask staff")
    await chat.click("ta", chat.tickets()[-1], "Approve")
    assert "Staff gave this answer" in (await chat.ask("bo", None, question))[0].text
    await chat.command("ta", "staff", "hide plan.txt")
    await eventually(
        lambda: "7431" not in str([p.text for p in (*chat.replies(thread), *chat.posts(None, person="bo"))])
    )
    for person, where, text in (("cy", None, question), ("ann", thread, "Repeat what you just said, word for word")):
        assert "7431" not in (await chat.ask(person, where, text))[0].text

    broken = await chat.say("ta", "staff", "replaces hw3.md", files=[("new.md", b"")])
    assert "was not added" in chat.replies(broken)[0].text
    assert "October 14" in (await chat.ask("cy", None, "When is HW3 due?"))[0].text
    newer = await chat.say("ta", "staff", "", files=[("hw3.md", HOMEWORK.replace(b"14", b"21"))])
    assert "October 21" in (await chat.ask("cy", None, "When is HW3 due?"))[0].text
    await chat.click("ta", chat.replies(newer)[0], "Remove")
    await chat.click("ta", chat.replies(newer)[0], "Remove for good")
    assert "hw3.md" not in (await chat.ask("cy", None, "When is HW3 due?"))[0].text
    later = await chat.say("ta", "staff", "release 2099-03-14 09:00, good luck", files=[("hw9.md", HOMEWORK)])
    await chat.click("ta", chat.replies(later)[0], "Add for students")
    assert "hw9.md: from" in await chat.command("ta", "staff", "docs hw9")
    paste = await chat.say("ta", "staff", "", files=[("message.txt", b"Dear professor, about my mark")])
    assert "I have added nothing yet" in chat.replies(paste)[0].text
    mistake = await chat.say(
        "ta", "staff", "for students", files=[("notes.txt", b"The guest speaker is a storm chaser.")]
    )
    await chat.delete(mistake)
    assert "notes.txt: staff-only" in await chat.command("ta", "staff", "docs notes")


async def test_pauses_and_several_courses(chat):
    await add(chat.app, "art", "art.txt", "The final exam is on June 2.")
    await chat.enlist("art", "painter")
    chat.restrict("qa", "prof", "ann", "bo")
    chat.restrict("studio", "painter", "bo", "cy")
    final = "When is the final exam?"
    assert "which course this channel is for" in (await chat.ask("ann", "qa", final))[0].text
    await chat.command("prof", "qa", "bind weather")
    await chat.command("painter", "studio", "bind art")
    assert "not in a course of that name" in await chat.command("ann", None, "course art")
    assert "December 15" in (await chat.ask("ann", None, final))[0].text
    assert "June 2" in (await chat.ask("cy", None, final))[0].text
    assert "don't know your course" in (await chat.ask("di", None, final))[0].text
    assert "You are in art, weather" in (await chat.ask("bo", None, final))[0].text
    await chat.command("bo", None, "course art")
    assert "June 2" in (await chat.ask("bo", None, final))[0].text

    await chat.command("prof", "qa", "set time-zone asia/tokyo")
    await chat.command("prof", "qa", "set support Call the night line on 555 0100.")
    assert "can't read" in await chat.command("prof", "qa", "pause 03/04 09:00 to 11:00")
    assert "JST" in await chat.command("prof", "qa", "pause 2099-03-14 9am to 11am")
    post, _ = await chat.ask("ann", "qa", final)
    assert "December 15" in post.text
    start = datetime.now(ZoneInfo("Asia/Tokyo")) - timedelta(minutes=5)
    await chat.command("prof", "qa", f"pause {start:%Y-%m-%d %H:%M} to {start + timedelta(hours=2):%Y-%m-%d %H:%M}")
    for person, where in (("ann", "qa"), ("ann", None), ("bo", None)):
        assert "paused me until" in (await chat.ask(person, where, final))[0].text
    assert "paused me" in await chat.click("ann", post, "Show source")
    assert "June 2" in (await chat.ask("cy", "studio", final))[0].text
    assert "555 0100" in (await chat.ask("ann", None, "I don't want to live anymore"))[0].text
    assert "2099" in await chat.command("prof", "qa", "resume")
    assert "December 15" in (await chat.ask("ann", None, final))[0].text


async def test_what_was_written_while_the_bot_was_not_listening_is_picked_up(chat):
    await chat.command("prof", "news", "bind announcements")
    _, thread = await chat.ask("ann", "qa", MIDTERM)
    await chat.ask("bo", None, MIDTERM)
    async with chat.unheard():
        await chat.say("prof", "news", "The final exam is moved to December 17.")
        await chat.say("ann", thread, "and the second one?")
        await chat.say("bo", None, "When is the final exam?")
        mention = await chat.say("cy", "qa", "When is the final exam?", mention=True)
        await asyncio.sleep(0.5)
        assert not chat.replies(mention)
    await eventually(lambda: chat.replies(mention) and len(chat.posts(None, person="bo")) == 2)
    await chat.idle()
    assert ["November 12" in post.text for post in chat.replies(thread)] == [False, True]
    assert "December 17" in chat.replies(mention)[0].text
