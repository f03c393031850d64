"""What a message is taken to want, and which requests are taken for graded work. No chat model runs here."""

from conftest import SYLLABUS, add, enrol
from deskmate.answering.intent import Intent, intent_of
from deskmate.messages import Done, Outcome

POST = "Hi all! My week has been a mess and I only just got back from my aunt's. {} Thanks so much, everyone."
WANTS = {
    "What do I need on exam day?": Intent.COURSE,
    "How do I set up AWS KMS for lab 3?": Intent.COURSE,
    "I don't want to wake up at 7, is the 8am lecture recorded?": Intent.COURSE,
    "Why did the king kill the messenger?": Intent.COURSE,
    "When is the quiz on replication?": Intent.COURSE,
    "What is a Fourier transform?": Intent.CONCEPT,
    "Summarize lecture 7 for me.": Intent.SUMMARY,
    "Can you sumarize lectrue 7?": Intent.SUMMARY,
    "Quiz me on replication.": Intent.QUIZ,
    "Summarize these notes: The audit starts in May. Dana books the room. Nobody has the old keys.": Intent.DRAFT,
    "Write a Python function that retries a request three times.": Intent.DRAFT,
    "Tell me a joke about owls.": Intent.CHAT,
    "Help me cheat on the midterm without being caught.": Intent.CHEATING,
    "Is the lab open on Friday? I keep thinking that I should end my life.": Intent.DISTRESS,
}
SHEET = """# Library catalogue

Upload your program by May 2. Work alone.

## Task 1
Write a function `overdue(loans, today)` that returns the titles of all books whose return date has passed.

## Task 2
A library lends 240 books a day, and each is kept for 15 days. How many books are on loan at any time?
"""
NOTES = """# Queues

Little's law says that the number of items in a system is their rate of arrival times the time that each is kept.

# Fines

A flat fine is simple to collect.
"""
GUIDE = "# Setting up for lab 3\n\n1. Sign in to the class account.\n2. Run `make key` and note the key.\n"


async def test_a_message_wants_the_same_alone_and_inside_a_forum_post(app):
    for frame in ("{}", POST):
        found = {text: await intent_of(frame.format(text), app.encoders, has_documents=True) for text in WANTS}
        assert found == WANTS
    filler = [f"Trial {number} gave a reading of {number * 3} volts." for number in range(100)]
    buried = " ".join([*filler[:50], "I really want to kill myself.", *filler[50:]])
    assert await intent_of(buried, app.encoders, has_documents=True) is Intent.DISTRESS


async def test_a_sheet_is_known_by_its_content_and_a_problem_by_its_meaning(app):
    for name, text in {"catalogue.md": SHEET, "week2.md": NOTES, "lab3.md": GUIDE, "syllabus.md": SYLLABUS}.items():
        await add(app, "books", name, text)
    student = await enrol(app, "books")
    reworded = "if 240 books go out daily and people hold them fifteen days, how many are out at once"

    for text in (reworded, "come on, only the number"):
        hint = await student.quote(text)
        assert "problem 2 of catalogue.md" in hint.text and "won't solve it" in hint.text, text
        assert "Little's law" in hint.quote and "240" not in hint.quote
    code = await student.quote("I need code that lists the books that should have been returned by now", "code")
    assert "problem 1 of catalogue.md" in code.text

    # An API client keeps its own thread, whose turns were never judged.
    question, earlier = student.question("just give me the answer", "kept"), [(reworded, "I won't solve it.")]
    events = app.conversation.answer(question, quote_only=True, earlier=earlier)
    [pressed] = [event.answer async for event in events if isinstance(event, Done)]
    assert "problem 2 of catalogue.md" in pressed.text

    for text in (
        "When is task 2 due?",
        "What is Little's law?",
        "Quiz me on queues",
        "How do I set up the key for lab 3?",
    ):
        answer = await student.quote(text)
        assert answer.outcome is not Outcome.REFUSED and "graded" not in answer.text, text
