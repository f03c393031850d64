"""What staff teach, import, correct or approve is given at once, and can be listed, edited and removed."""

from itertools import count

import pytest

from conftest import add
from consoles import console, signed_in
from deskmate.answering import wording
from lessons import as_lines

pytestmark = pytest.mark.slow
GUIDE = "# Lockers\n\nThe lockers are in the basement.\n\n# Goggles\n\nGoggles are sold at the campus shop."
LOCKERS, CAFE = "Where are the lockers?", "The lockers are beside the café."
PARKING, FREE = "Is there a fee for parking?", "Parking is free for all students."


def replies(deskmate, *questions):
    batch = as_lines({"question": question} for question in questions)
    return [row["answer"] for row in deskmate.lines("ask", "--batch", "-", "--quote-only", typed=batch)]


def test_an_answer_is_taught_edited_and_removed_on_the_command_line(deskmate):
    assert "no course yet" in deskmate.fails("feedback", "teach", LOCKERS, CAFE)
    deskmate("add", deskmate.write("guide.md", GUIDE), "--course", "art")
    assert "Saved as answer no. 1. Whoever asks the same" in deskmate("feedback", "teach", LOCKERS, CAFE)
    asked, reworded, other = replies(deskmate, LOCKERS, "where can i find the lockers", "Where are the goggles?")
    assert asked == reworded == CAFE != other
    missed, credit = "What happens if I miss a class?", "You may miss out on attendance credit for the class."
    assert deskmate.json("feedback", "teach", missed, credit)["standing"] == "given"
    favour = "Since you were ill, you can have until May 9."
    assert deskmate.json("feedback", "teach", "When is essay 2 due?", favour)["standing"] == "held back"
    for number in (2, 3):
        deskmate("answers", "remove", number)

    deskmate("answers", "edit", 1, roof := "The lockers are on the top floor.")
    assert replies(deskmate, LOCKERS) == [roof]
    assert [row["answer"] for row in deskmate.lines("feedback", "export")] == [roof]

    deskmate("add", deskmate.write("guide.md", GUIDE.replace("basement", "gym")), "--course", "art")
    assert replies(deskmate, LOCKERS) != [roof] and "lapsed" in deskmate("answers", "list")
    assert deskmate.json("feedback", "teach", LOCKERS.lower(), roof)["number"] == 1
    assert replies(deskmate, LOCKERS) == [roof]

    deskmate("answers", "remove", 1)
    assert replies(deskmate, LOCKERS) != [roof]
    assert deskmate.json("answers", "list") == deskmate.lines("feedback", "export") == []
    assert "no answer no. 1" in deskmate.fails("answers", "edit", 1, CAFE)


def test_a_loose_paraphrase_does_not_get_a_deadline_that_staff_have_moved(deskmate):
    dates = "# Homework 3\n\nHomework 3 is due on October 29.\n\n# Homework 4\n\nHomework 4 is due on December 3."
    deskmate("add", deskmate.write("dates.md", dates), "--course", "art")
    deskmate("feedback", "teach", "When is HW3 due?", "HW3 has moved from October 29 to November 5.")
    deskmate("feedback", "teach", "When will HW4 be graded?", "HW4 is graded by December 10.")
    asked = ("what day do we have to hand in homework 3", "what day do we have to hand in homework 4")
    batch = as_lines({"question": question} for question in asked)
    moved, other = deskmate.lines("ask", "--batch", "-", "--quote-only", typed=batch)
    assert (moved["outcome"], moved["answer"]) == ("unsure", wording.REDATED)
    assert other["answer"] != wording.REDATED and "December 3" in other["quote"]


def test_an_import_gives_only_what_staff_vouch_for_and_students_may_read(deskmate):
    deskmate("add", deskmate.write("guide.md", GUIDE), "--course", "art")
    deskmate(
        "add", deskmate.write("key.md", key := "The safe opens with 4711."), "--course", "art", "--audience", "staff"
    )
    rows = [
        {"question": PARKING, "answer": FREE},
        {"question": LOCKERS, "answer": "They are downstairs.", "passages": ["The lockers are in the basement."]},
        {"question": "What opens the safe?", "answer": key, "passages": [key]},
        {"question": "I was in hospital, can I hand in essay 1 late?", "answer": "Yes, by May 9."},
        {"question": "Can I have an extension on essay 2?", "answer": "Yes, you can have until May 9."},
        {"question": "Who runs the shop?", "answer": "A student says that Tom does.", "rater": "ann"},
        {"question": "Who sells goggles?", "answer": "Nobody does.", "rating": "down"},
        {"question": "When is essay 3 due?", "answer": "On March 3.", "rated_at": "2020-02-01"},
    ]
    counts = deskmate.json("feedback", "import", "-", typed=as_lines({"rating": "up"} | row for row in rows))
    assert (counts["imported"], counts["given"], counts["training_only"]) == (8, 2, 3)
    got = replies(deskmate, *(row["question"] for row in rows))
    assert [reply == row["answer"] for reply, row in zip(got, rows, strict=True)] == [True] * 2 + [False] * 6

    deskmate("hide", "guide.md")
    assert "Removed 1 of 1" in deskmate("feedback", "remove", deskmate.lines("feedback", "export")[0]["lesson_id"])
    assert not {FREE, "They are downstairs."} & {*replies(deskmate, PARKING, LOCKERS)}


async def test_chat_and_the_console_teach_and_change_the_same_answers(settings):
    async with console(settings) as chat:
        await add(chat.app, "art", "guide.md", GUIDE)
        await chat.enlist("art")
        await chat.command("prof", "staff", "bind staff")
        client, askers = await signed_in(chat, "prof"), (f"asker{number}" for number in count())

        async def reply(question):
            # Each has an asker of its own, since a question may otherwise be taken for a follow-up.
            return (await chat.ask(next(askers), None, question))[0].text

        for words in (f"teach {LOCKERS} {CAFE}", "answers", "answers remove 1"):
            assert "Only staff" in await chat.command("ann", None, words)
        assert "question mark" in await chat.command("prof", None, "teach lockers")
        assert "No. 1 (taught, given)" in await chat.command("prof", None, f"teach {LOCKERS} {CAFE}")
        post, said = await chat.ask("ann", "qa", "where can i find the lockers")
        assert CAFE in post.text

        await client.post("/c/1/answers/1", data={"action": "edit", "answer": "They are in <b>Hall 2</b>."})
        await chat.idle()
        assert "Correction from staff" in chat.replies(said)[-1].text and "Hall 2" in await reply(LOCKERS)
        assert "&lt;b&gt;Hall 2" in (await client.get("/c/1/answers?word=HALL")).text

        refused = await client.post("/c/1/lessons", data={"question": "When is it due?", "answer": "On May 4."})
        assert refused.status_code == 400 and "Name what it is about" in refused.text and "On May 4." in refused.text
        await client.post("/c/1/lessons", data={"question": PARKING, "answer": FREE})
        assert FREE in await reply("does parking cost anything")
        await add(chat.app, "art", "news.md", "From now on there is a fee for parking, of $3 a day.")
        assert FREE not in await reply(PARKING)

        extension = "Can I have an extension on essay 2?"
        assert "held back" in await chat.command("prof", None, f"teach {extension} Yes, you can have until May 9.")
        assert "May 9" not in await reply(extension)
        await chat.command("prof", None, "answers reuse 3")
        assert "May 9" in await reply(extension)

        # A correction from the queue is listed with the rest, and is changed in the same way.
        post, _ = await chat.ask("cy", "qa", goggles := "Where are goggles sold?")
        await chat.click("cy", post, "👎", typing="Not any more")
        await chat.click("prof", chat.tickets()[-1], "Correct", typing="Goggles are sold at the library.")
        assert f"No. 4 (written, given): {goggles}" in await chat.command("prof", None, "answers library")
        await chat.command("prof", None, "answers edit 4 no answer")
        assert "won't give it again" in await reply(goggles)
        await chat.command("prof", None, "answers remove 4")
        assert "campus shop" in await reply(goggles)
        await client.post("/c/1/answers/1", data={"action": "remove"})
        assert "basement" in await reply(LOCKERS)
