import json
import subprocess
import sys

import pytest

from conftest import SYLLABUS, TEST_MODEL
from samples import pdf

HANDOUT = pdf(
    ["# Welcome", "This course is about the chemistry of the kitchen."],
    ["# Exams", "The midterm exam is on March 14 in Room 204."],
    ["# Late work", "Late homework loses 10% for each day."],
)


def test_from_a_file_to_a_rated_answer(deskmate):
    assert "handout.pdf: added" in deskmate("add", deskmate.write("handout.pdf", HANDOUT), "--course", "chem")

    answer = deskmate.json("ask", "When is the midterm?", "--course", "chem", "--user", "ann")
    assert answer["outcome"] == "answered"
    assert "March 14" in answer["quote"]
    assert answer["sources"][0] == {
        "document": "handout.pdf",
        "location": "page 2",
        "text": answer["quote"],
        "heading": "Exams",
        "cited": True,
        "superseded": False,
    }
    assert 0 < answer["timings"]["quote_s"] < answer["timings"]["first_token_s"] <= answer["timings"]["total_s"]

    deskmate("rate", answer["answer_id"], "up", "--user", "ann")
    deskmate("rate", answer["answer_id"], "down", "--user", "ann")
    deskmate("rate", answer["answer_id"], "up", "--user", "bo")
    ann, bo = deskmate.lines("feedback", "export")
    assert (ann["rating"], bo["rating"]) == ("down", "up")
    assert (ann["question"], ann["answer"], ann["origin"]) == ("When is the midterm?", answer["answer"], "terminal")
    assert ann["model"] == TEST_MODEL
    assert ann["prompt_version"].startswith("reword-")
    assert ann["passages"][0] == {
        **{key: answer["sources"][0][key] for key in ("document", "location", "text", "cited")},
        "prompted": True,
    }


def test_a_folder_is_added_listed_searched_and_removed(deskmate):
    deskmate.write("course/week1/notes.txt", "Bring goggles to the lab.")
    deskmate.write("course/week2/notes.txt", "The field trip leaves from the north gate.")
    deskmate.write("course/broken.pdf", "not a PDF")
    deskmate.write("course/.git/HEAD.txt", "hidden")
    result = deskmate.run("add", "course", "--course", "Chem")
    assert result.returncode == 1
    assert "broken.pdf was not added: it is damaged" in result.stderr

    assert [row["document"] for row in deskmate.json("docs")] == ["week1/notes.txt", "week2/notes.txt"]
    assert deskmate.json("search", "field trip", "--course", "chem")[0]["document"] == "week2/notes.txt"
    assert "Did you mean week2/notes.txt?" in deskmate.fails("remove", "week1/notes.txt", "week2/note.txt")
    deskmate("remove", "week2/notes.txt")
    assert [row["document"] for row in deskmate.json("search", "field trip")] == ["week1/notes.txt"]
    assert "would both be named" in deskmate.fails("add", "course/week1", "course/week2", "--course", "chem")


def test_a_file_from_a_solutions_folder_is_held_back_and_an_emptied_course_is_not_in_the_way(deskmate):
    report = deskmate("add", deskmate.write("Solutions/hw1.txt", "The limit is 42."), "--course", "typo")
    assert "for staff" in report
    assert "--audience students" in report
    deskmate("add", deskmate.write("notes.txt", "The lab is in Room 12."), "--course", "chem")
    assert "several courses" in deskmate.fails("search", "lab")
    deskmate("remove", "hw1.txt", "--course", "typo")
    assert "Room 12" in deskmate("search", "lab")


def test_a_batch_keeps_its_ids_and_order(deskmate):
    deskmate("add", deskmate.write("syllabus.md", SYLLABUS), "--course", "weather")
    questions = {"b": "When is the final exam?", 0: "How much is the lab fee?", "a": "Tell me a joke about chickens"}
    rows = [json.dumps({"id": key, "course": "weather", "question": text}) for key, text in questions.items()]
    batch = deskmate.write("batch.jsonl", "\ufeff" + "\r\n\r\n".join(rows))
    answers = deskmate.lines("ask", "--batch", batch, "--quote-only", "--parallel", 3)
    assert [(row["id"], row["outcome"]) for row in answers] == [("b", "answered"), (0, "not_found"), ("a", "general")]
    assert all(row["sources"] and row["timings"]["first_token_s"] is None for row in answers)

    assert "line 2 is not a question" in deskmate.fails("ask", "--batch", "-", typed=f"{rows[0]}\n[1]")
    assert "line 1: There is no course" in deskmate.fails(
        "ask", "--batch", "-", typed='{"course": "x", "question": "y"}'
    )


def test_the_example_chat_answers_and_rates_but_is_nobodys_course(deskmate):
    screen = deskmate("chat", "--example", typed="/up\nWhere are office hours?\n/down\n/quit\nnever asked\n")
    assert "no answer to rate yet" in screen
    assert "Science Hall 318" in screen
    assert "syllabus.md, section “Office hours”" in screen
    assert "never asked" not in screen
    assert [row["rating"] for row in deskmate.lines("feedback", "export")] == ["down"]
    assert deskmate.json("ask", "Where are office hours?", "--quote-only")["sources"] == []


@pytest.mark.parametrize(
    ("words", "variables", "says"),
    [
        (["add", "missing.pdf", "--course", "c"], {}, "no file or folder at missing.pdf"),
        (["ask", "--batch", "missing.jsonl"], {}, "Cannot read missing.jsonl"),
        (["ask", "When?", "--course", "nope"], {}, "no course named 'nope'"),
        (["ask", " "], {}, "question is empty"),
        (["rate", 10**30, "up"], {}, "no answer"),
        (["up"], {"SLACK_BOT_TOKEN": "xoxb-1"}, "SLACK_APP_TOKEN is not set"),
        (["docs"], {"DESKMATE_DATABASE_URL": "postgresql://me:hunter2@127.0.0.1:1/db"}, "Cannot reach the database"),
        (["docs"], {"DESKMATE_DATABASE_URL": "mysql://me:hunter2@127.0.0.1/db"}, "not a Postgres URL"),
        (["docs"], {"DESKMATE_CONTEXT_TOKENS": "lots"}, "Setting context_tokens"),
        (["ask", "Tell me a joke"], {"DESKMATE_MODEL": "models/missing.gguf"}, "no model at models/missing.gguf"),
        (["ask", "Tell me a joke"], {"DESKMATE_MODEL": __file__}, "cannot load"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_exit(deskmate, words, variables, says):
    line = deskmate.fails(*words, **variables)
    assert says in line
    assert "hunter2" not in line


def test_the_environment_overrides_the_settings_file(deskmate, model_path):
    def active(**variables):
        [entry] = [
            row for row in deskmate.json("models", "list", **variables) if row["kind"] == "chat" and row["active"]
        ]
        return entry

    deskmate.write("deskmate.toml", 'model = "qwen3"\ndiscord_token = "secret"')
    assert active()["path"] == str(model_path)
    assert active(DESKMATE_MODEL="")["name"] == "Qwen/Qwen3-4B-GGUF"
    deskmate.write("deskmate.toml", 'modle = "qwen3"')
    assert "modle: there is no such setting" in deskmate.fails("docs")


def test_help_loads_no_model_and_no_database():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "deskmate", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in shown.stderr.splitlines()}
    assert "ask" in shown.stdout
    assert "typer" in imported
    assert not imported & {"psycopg", "llama_cpp", "onnxruntime", "numpy", "huggingface_hub"}
