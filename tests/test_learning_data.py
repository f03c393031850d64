"""What is learnt from, and what never is."""

import json
import random

import numpy as np
import pytest

from chats import slack_chat
from conftest import SYLLABUS, add
from deskmate.errors import DeskmateError
from deskmate.learning.corpus import PARAPHRASE_FROM, families, is_held_out, load_corpus
from deskmate.learning.rated_questions import STAFF_WEIGHT, STUDENT_CAP, digest_of
from deskmate.learning.scrub import Scrubber
from deskmate.messages import Audience, Identity, Rating
from deskmate.services.ratings import rate_answer
from deskmate.tickets.lesson_files import read_lessons
from deskmate.tickets.lessons import store_lessons
from lessons import FACTS, HANDBOOK, as_lines, thumbs

MIDTERM = "When is the first midterm?"


async def corpus_of(app, rows=(), course_id=None, admitted=()):
    async with app.pool.connection() as connection:
        await store_lessons(connection, [line.lesson for line in read_lessons(as_lines(rows))] if rows else [])
    return await load_corpus(app.pool, app.encoders, course_id, admitted)


def test_a_file_is_imported_whole_or_not_at_all_and_only_once(deskmate):
    rows = [*thumbs()[:2], {"question": "Why?", "answers": ["So.", "No.", "Maybe."], "preferences": [[0, 1], [0, 2]]}]
    broken = deskmate.write("broken.jsonl", as_lines([*rows, {"question": "Q", "answer": "A", "rating": "meh"}]))
    assert "line 4: the rating is meh; write up or down" in deskmate.fails("feedback", "import", broken)
    assert deskmate("feedback", "export") == ""

    file = deskmate.write("lines.jsonl", as_lines(rows).encode("utf-16"))
    assert deskmate.json("feedback", "import", file).items() >= {"imported": 3, "known": 0, "skipped": 0}.items()
    exported = deskmate("feedback", "export")
    assert deskmate.json("feedback", "import", "-", typed=exported).items() >= {"imported": 0, "known": 3}.items()
    pairs = deskmate.lines("feedback", "export", "--format", "reward")
    assert [(row["chosen"][0]["content"], row["rejected"][0]["content"]) for row in pairs] == [
        (rows[0]["answer"], rows[1]["answer"]),
        ("So.", "No."),
        ("So.", "Maybe."),
    ]
    assert "Removed 1 of 1" in deskmate("feedback", "remove", json.loads(exported.splitlines()[2])["lesson_id"])
    assert "waiting for 100 ratings; it has 2" in deskmate("train", "reward")
    assert "Run `deskmate train reward`" in deskmate.fails("score", "-", typed=as_lines(rows[:1]))


def test_any_line_is_read_or_refused_by_its_number():
    chance = random.Random(3)
    values = [
        "up",
        " Down",
        "",
        "text\x00",
        1,
        -1,
        0.5,
        None,
        True,
        [],
        {},
        ["a", "b"],
        [[0, 1]],
        [[1, 1]],
        [[0, 9]],
        [{}],
    ]
    keys = ["question", "Answer", "rating", "answers", "preferences", "passages", "rater", "staff", "course"]
    read = 0
    for _ in range(3000):
        row = {"question": "Q", "answer": "A", "rating": "up"} | {
            k: chance.choice(values) for k in chance.sample(keys, 2)
        }
        try:
            [line] = read_lessons(f"\n{json.dumps(row)}")
        except DeskmateError as error:
            assert str(error).startswith("line 2: ")
        else:
            read += 1
            assert not line.lesson or (line.lesson.question and (line.lesson.rating or line.lesson.preferences))
    assert 300 < read < 2700


def test_paraphrases_stay_on_one_side_and_later_questions_move_no_earlier_one():
    chance = np.random.default_rng(5)
    vectors = chance.normal(size=(400, 5)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    digests = [digest_of(str(number)) for number in range(len(vectors))]
    found = families(digests, vectors)
    held, train = ([n for n, f in enumerate(found) if f and is_held_out(f) == side] for side in (True, False))
    assert len(held) > 20 and len(train) > 150
    assert (vectors[held] @ vectors[train].T).max() < PARAPHRASE_FROM
    assert families(digests[:200], vectors[:200]) == found[:200]


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("I'm Priya Raman, when is the quiz?", ["Priya", "Raman"]),
        ("my name is tom baker and i missed the quiz", ["tom"]),
        ("Can Sarah and I work together?", ["Sarah"]),
        ("Mail me at jo.k@example.org or call 555-123-4567", ["jo.k", "4567"]),
        ("My student id is 20419876, and <@U04AB12CD> is my partner", ["20419876", "U04AB12CD"]),
        ("Send the book to 12 Maple Street, Apt 4", ["Maple"]),
    ],
)
async def test_names_addresses_and_ids_are_scrubbed(app, text, private):
    scrubber = Scrubber(app.encoders.extractor.vocabulary(), "Write to Dr. Okafor at help@example.edu.")
    assert not [word for word in private if word in scrubber.scrub(text)]
    for kept in ("Is Dr. Okafor at help@example.edu?", "Is Homework 3 due on March 14 at 11:59 pm in Room 204?"):
        assert scrubber.scrub(kept) == kept


async def test_staff_outweigh_students_and_nobody_outweighs_their_cap(app):
    question, answer = FACTS[0]
    crowd = [{"question": question, "answer": answer, "rating": "down", "rater": n} for n in range(30)]
    busy = [{"question": q, "answer": a, "rating": "up", "rater": "busy"} for q, a in FACTS[1:]]
    first, *others = (await corpus_of(app, [*crowd, *busy])).questions
    assert -STAFF_WEIGHT < first.answers[0].weight < 0
    assert STUDENT_CAP * 0.7 < sum(rated.answers[0].weight for rated in others) <= STUDENT_CAP + 0.01
    assert not any(rated.reference for rated in others)
    first, *_ = (await corpus_of(app, [{"question": question, "answer": answer, "rating": "up"}])).questions
    assert first.answers[0].weight == STAFF_WEIGHT


async def test_hidden_text_and_thumbs_down_on_a_rule_teach_nothing(app, student):
    await add(app, "weather", "key.md", "The dew point in problem two is 14 degrees.", Audience.STAFF)
    await add(app, "weather", "trip.md", "The field trip goes to the observatory.")
    trip, phones = (
        await student.quote("Where does the field trip go?", "a"),
        await student.quote("Are phones allowed in exams?", "b"),
    )
    async with app.pool.connection() as connection:
        await rate_answer(connection, trip.id, Identity("terminal", "ann"), Rating.UP)
        await rate_answer(connection, phones.id, Identity("terminal", "ann"), Rating.DOWN)
    assert [rated.text for rated in (await corpus_of(app)).questions] == ["Where does the field trip go?"]

    await add(app, "weather", "trip.md", "The field trip goes to the observatory.", Audience.STAFF)
    pasted = {"question": "Problem 2?", "answer": "So, the dew point in problem two is 14 degrees", "rating": "up"}
    corpus = await corpus_of(app, [pasted], student.course_id)
    assert not corpus.questions
    assert sorted(reason.split()[1] for reason in corpus.left_out.elements()) == ["on", "staff-only", "students'"]


async def test_chat_trains_only_with_permission_and_otherwise_points_to_a_gap(settings, deskmate):
    async with slack_chat(settings) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        post, _ = await chat.ask("ann", "qa", MIDTERM)
        await chat.react("ann", post, "👎")
        await chat.ask("bo", None, "Is there a parking fee?")
        corpus = await corpus_of(chat.app)
        assert not corpus.questions and 'add "slack" to learning.origins' in next(iter(corpus.left_out))
        assert [rated.text for rated in (await corpus_of(chat.app, admitted=["slack"])).questions] == [MIDTERM]
    assert [gap["question"] for gap in deskmate.json("feedback", "gaps")] == [MIDTERM, None]
    deskmate("feedback", "import", "-", typed=deskmate("feedback", "export"))
    deskmate("feedback", "teach", "What is the date of midterm one?", "The first midterm is on October 8.")
    rows = deskmate.lines("feedback", "export", "--format", "sft")
    assert [row["completion"][0]["content"] for row in rows] == ["Answer: The first midterm is on October 8."]
    assert "October 8" in rows[0]["prompt"][-1]["content"] and rows[0]["prompt"][0]["role"] == "system"


def test_only_what_would_be_shown_is_imitated(deskmate):
    quiz = {"rating": "up", "passages": ["The quiz is on May 4."]}
    rows = [
        {**quiz, "question": "When is the quiz?", "answer": "The quiz is on May 4. It is worth 30%."},
        {**quiz, "question": "How long does the test take?", "answer": "It takes 40 minutes."},
        {
            "question": "Who runs the lab?",
            "answer": "Ask Tom Baker at tom@example.org.",
            "rating": "up",
            "course": "art",
        },
    ]
    deskmate("add", deskmate.write("handbook.md", HANDBOOK), "--course", "art")
    deskmate("feedback", "import", "-", typed=as_lines(rows))
    exported = deskmate.lines("feedback", "export", "--format", "sft")
    assert [row["completion"][0]["content"] for row in exported] == ["Answer: The quiz is on May 4."]


def test_staff_rank_drafts(deskmate):
    deskmate("add", deskmate.write("handbook.md", HANDBOOK), "--course", "art")
    assert "Nothing was saved" in deskmate.fails("feedback", "rank", FACTS[0][0], typed="9\n")
    shown = deskmate("feedback", "rank", FACTS[0][0], "--count", 3, typed="2, 1\n")
    *rated, ranking = deskmate.lines("feedback", "export")
    assert ranking["preferences"] == [[1, 0], [1, 2], [0, 2]]
    assert [(row["rating"], f"{n}. {row['answer']}" in shown) for n, row in zip((2, 3), rated, strict=True)] == [
        ("up", True),
        ("down", True),
    ]
