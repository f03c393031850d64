import random
from contextlib import closing

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from conftest import add, enrol
from deskmate.documents.sandbox import ReaderProcess
from deskmate.documents.split import PASSAGE_CHARACTERS, split
from deskmate.errors import DeskmateError
from deskmate.plugin import Block
from deskmate.text import sentences
from samples import add_table, pdf, word


async def read_blocks(name, data):
    with closing(ReaderProcess()) as reader:
        return await reader.read(name, data)


async def lines_of(name, data):
    return [line for passage in split(await read_blocks(name, data)) for line in passage.text.split("\n")]


async def test_a_pdf_is_read_in_whole_sentences_with_pages_and_headings():
    policy = "Work that is handed in after the deadline loses ten percent of its points for each day, " * 2 + "at most."
    first, second = split(await read_blocks("A.PDF", pdf(["# Late work", policy], ["Ask early."])))
    assert (first.location, first.heading, first.text) == ("page 1", "Late work", f"Late work\n{policy}")
    assert (second.location, second.heading, second.text) == ("page 2", "Late work", "Ask early.")


async def test_word_tables_stay_in_place_with_their_heads():
    def write(document):
        document.add_heading("Schedule")
        schedule = add_table(document, [["Week", "Topic", "Due"], ["1", "Acids", "Quiz"], ["", "Bases", ""]])
        schedule.cell(1, 0).merge(schedule.cell(2, 0))
        document.add_paragraph("Weights follow.")
        add_table(document, [["Homework", "40%"], ["Exams", "60%"]])

    assert await lines_of("a.docx", word(write)) == [
        "Schedule",
        "Week: 1 | Topic: Acids | Due: Quiz",
        "Week: 1 | Topic: Bases",
        "Weights follow.",
        "Homework | 40%",
        "Exams | 60%",
    ]


async def test_word_gives_the_text_as_it_prints():
    def write(document):
        paragraph = document.add_paragraph("The essay is due on ")
        paragraph.add_run("May 1").font.strike = True
        paragraph.add_run("the answer is 42").font.hidden = True
        paragraph._p.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>May 2</w:delText></w:r></w:del>"))
        paragraph._p.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>May 3.</w:t></w:r></w:ins>"))

    assert await lines_of("a.docx", word(write)) == ["The essay is due on May 3."]


async def test_markdown_gives_the_text_as_it_renders():
    text = (
        "---\ntitle: Notes\n---\n# Essay\nIt is due on ~~May 1~~ **May 3**<!-- or 4 -->, by\nemail as `<name>.pdf`.\n\n"
        "<!--\n\nAnswer: 42\n\n-->\n\n1. See [the guide](https://example.org/guide).\n\n"
        "| Part | Points |\n|-|-|\n| Draft | 5 |\n"
    )
    assert await lines_of("a.md", text.encode()) == [
        "Notes",
        "Essay",
        "It is due on May 3, by email as <name>.pdf.",
        "1. See the guide (https://example.org/guide).",
        "Part: Draft | Points: 5",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.slow
async def test_text_reads_alike_however_it_was_saved(encoding, newline):
    text = "Café hours\n\nThe report on the field trip to the coast must be handed in\xa0by\nFriday at 5 pm.\n"
    [passage] = split(await read_blocks("a.txt", text.replace("\n", newline).encode(encoding)))
    assert passage.text == "Café hours\nThe report on the field trip to the coast must be handed in by Friday at 5 pm."
    assert passage.location == "lines 1–3"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("naïve Müller → €12 Café Café Café é", "utf-8"), ("The lab fee is €12; don’t be late.", "cp1252")],
)
async def test_a_short_file_keeps_its_characters(text, encoding):
    assert await lines_of("a.txt", text.encode(encoding)) == [text]


@pytest.mark.parametrize(
    ("name", "data", "says"),
    [
        ("a.pdf", pdf(["Secret."], password="x"), "password"),
        ("a.pdf", pdf([]), "no text"),
        ("a.pdf", b"%PDF-1.7 broken", "damaged"),
        ("a.docx", b"PK broken", "damaged"),
        ("a.txt", b"", "no text"),
        ("a.txt", random.Random(1).randbytes(2000), "not a text file"),
        ("a.exe", b"MZ", "not supported"),
    ],
    ids=["locked", "scan", "pdf", "docx", "empty", "binary", "format"],
)
async def test_a_bad_file_is_refused_with_its_cause_and_makes_no_course(app, name, data, says):
    with pytest.raises(DeskmateError, match=says):
        await add(app, "c", name, data)
    with pytest.raises(DeskmateError, match="no course"):
        await enrol(app, "c")


async def test_pages_without_text_are_named(app):
    added = await add(app, "c", "a.pdf", pdf(["Some text."], [], ["More text."]))
    assert added.without_text == ("page 2",)


def test_abbreviations_end_no_sentence():
    parts = ["See Dr. Lee on Oct. 3 at 2 p.m. Tuesday.", "Is it 3.5?", "It is worth 10%.", "2 days are allowed."]
    assert sentences(" ".join(parts)) == parts


@pytest.mark.parametrize("seed", range(40))
def test_splitting_loses_nothing_and_keeps_each_line_on_its_page(seed):
    chance = random.Random(seed)
    tokens = [f"{chance.choice('wW')}{number}{chance.choice(['', '', '', '.', '?'])}" for number in range(600)]
    blocks, page_of, page = [], {}, 1
    while tokens:
        length = chance.choice([1, 3, 10, 200])
        words, tokens = tokens[:length], tokens[length:]
        page += chance.random() < 0.2
        blocks.append(Block(" \x00".join(words), f"page {page}", heading_level=chance.choice([0, 0, 0, 1, 2])))
        page_of |= dict.fromkeys(words, f"page {page}")
    passages = split(blocks)
    assert {word: passage.location for passage in passages for word in passage.text.split()} == page_of
    assert all(page_of[word] == passage.location for passage in passages for word in passage.text.split())
    assert max(len(passage.text) for passage in passages) <= PASSAGE_CHARACTERS
    numbered = {(p.first_line + offset, line) for p in passages for offset, line in enumerate(p.text.split("\n"))}
    assert sorted(number for number, _ in numbered) == list(range(len(numbered)))
