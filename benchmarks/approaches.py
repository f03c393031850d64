"""Four ways to answer on one course: its syllabus in the prompt, fine-tuning alone, RAG, and RAG with tuning.

Run tuning.py on the same home first. Its SFT adapter is the tuning of the last.
"""

import asyncio
import json
import runpy
import statistics
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

import syllabusqa
from deskmate.app import open_app
from deskmate.inference import hub
from deskmate.inference.convert import write_adapter
from deskmate.inference.engine.process import LocalEngine
from deskmate.inference.engine.protocol import Generation
from deskmate.learning.job_folder import JobFolder, TrainingJob
from deskmate.learning.jobs import run_job
from deskmate.settings import Settings
from harness import ask, deskmate, read_lines, served
from stock import pdf_pages

SYSTEM = "You answer a student's question on this course, in one short sentence."
CONTEXT_TOKENS = 8192


def messages(question, syllabus=""):
    return [{"role": "system", "content": f"{SYSTEM}\n\n{syllabus}".strip()}, {"role": "user", "content": question}]


async def generated(settings, questions, syllabus="", adapter=None):
    """Each question finds the state of the syllabus from the one before, which is this approach at its best."""
    answers = []
    async with aclosing(LocalEngine(settings.model_copy(update={"context_tokens": CONTEXT_TOKENS}))) as engine:
        await engine.start()
        for row in questions:
            start, generation = (
                time.perf_counter(),
                Generation(messages(row["question"], syllabus), 96, adapter=adapter),
            )
            text = "".join([piece async for piece in engine.generate(generation)])
            answers.append({"answer": text, "timings": {"total_s": time.perf_counter() - start}})
    return answers


async def memorized(settings, taught, folder):
    """An adapter that has learnt those questions and answers by heart, with no passage in its prompt."""
    base, job_folder = hub.download(settings.model, hub.WEIGHT_FILES), JobFolder(folder)
    async with open_app(settings) as app:
        rows = [{"prompt": await app.engine.render(messages(q)), "completion": a, "weight": 1} for q, a in taught]
        await run_job(TrainingJob("sft", str(base), rows), job_folder, app.pool, settings)
    write_adapter(job_folder.weights, base, folder / "adapter.gguf")
    return str(folder / "adapter.gguf")


def main(options):
    scorer, settings = runpy.run_path(options.scorer), Settings(home=options.home)
    val = read_lines(options.data / "val.jsonl")
    texts = {course: "\n".join(pdf_pages(path)) for course, path in syllabusqa.syllabi(options.data, val).items()}
    course = max((c for c in texts if len(texts[c]) < 3 * CONTEXT_TOKENS), key=[row["course"] for row in val].count)
    own, syllabus = [row for row in val if row["course"] == course and row["answerable"]], texts[course]
    asked, words = own[1::2], syllabus.split()
    taught = [(row["question"], row["answer"]) for row in own[::2]]
    taught += [
        (f"What follows “{' '.join(words[at : at + 8])}”?", " ".join(words[at + 8 : at + 48]))
        for at in range(0, len(words) - 8, 40)
    ]

    def report(name, answers):
        pairs = [
            (row, answer["answer"] * (answer.get("outcome", "answered") == "answered"))
            for row, answer in zip(asked, answers, strict=True)
        ]
        seconds = [answer["timings"]["total_s"] for answer in answers]
        figures = {
            "answer_f1": statistics.fmean(
                scorer["token_f1"](text, row["answer"], row["question"]) for row, text in pairs
            ),
            "invented_numbers": statistics.fmean(
                scorer["invents_number"](text, syllabus + row["question"]) for row, text in pairs
            ),
            "first_s": seconds[0],
            "median_s": statistics.median(seconds),
        }
        print(json.dumps({name: {key: round(value, 3) for key, value in figures.items()}}), flush=True)

    print(json.dumps({"course": course, "questions": len(asked), "words": len(words)}))
    report("whole syllabus", asyncio.run(generated(settings, asked, syllabus)))
    with tempfile.TemporaryDirectory() as folder:
        adapter = asyncio.run(memorized(settings, taught, Path(folder)))
        report("fine-tuning alone", asyncio.run(generated(settings, asked, adapter=adapter)))
    report("RAG", ask(options.home, asked))
    models = json.loads(deskmate(options.home, "models", "list", "--json"))
    with served(options.home, [model for model in models if model.get("stage") == "sft"][-1]):
        report("RAG with tuning", ask(options.home, asked))


if __name__ == "__main__":
    main(syllabusqa.arguments(__doc__).parse_args())
