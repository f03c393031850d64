"""Files of the kinds that teachers really have. Each case of cases.jsonl is a question on one folder of them."""

import json
from pathlib import Path

from conftest import enrol
from deskmate.documents.files import named_files
from deskmate.documents.library import Labels
from deskmate.services.actor import OPERATOR
from deskmate.services.documents import Documents, RejectedFile

FOLDER = Path(__file__).parent / "ordinary_files"
CASES = [json.loads(line) for line in (FOLDER / "cases.jsonl").read_text().splitlines()]


def is_right(case, shown):
    """Each entry of `expect` lists wordings with bars between them, of which one must be shown."""
    has_all = all(any(one.lower() in shown.lower() for one in entry.split("|")) for entry in case["expect"])
    return has_all and not any(entry.lower() in shown.lower() for entry in case["reject"])


async def test_each_question_on_an_ordinary_file_gets_the_right_quote(app):
    faults = {}
    for course in dict.fromkeys(case["course"] for case in CASES):
        files = named_files(sorted((FOLDER / course).iterdir())).files
        results = [one async for one in Documents(app.pool, app.library, OPERATOR, course).add_files(files, Labels())]
        if causes := [result.cause for result in results if isinstance(result, RejectedFile)]:
            faults[course] = causes
            continue
        student = await enrol(app, course)
        for case in (case for case in CASES if case["course"] == course):
            answer = await student.quote(case["question"], thread=case["id"])
            if not is_right(case, shown := f"{answer.text}\n{answer.quote}"):
                faults[case["id"]] = f"{answer.outcome}: {shown}"
    assert not faults, json.dumps(faults, indent=2, ensure_ascii=False)
