"""A schedule's items are found by a course's own abbreviations, and a file by the name that only its title has."""

from conftest import add, enrol
from samples import workbook

SCHEDULE = """Date,Topic,Due
Jan 19,Minerals,CC1
Jan 26,Magma,"CC2, Q1"
Feb 2,Volcanoes,CC3
Feb 9,Weathering,"CC4, Q2"
Feb 16,Sediments,CC5 due by midnight
Feb 23,Rivers,"CC6, Q3"
Mar 2,Glaciers,Reading Response 1
Mar 9,Deserts,Reading Response 2
"""
LECTURES = """# Schedule

| Date | Class | Topic |
|---|---|---|
| Jan 19 | L1 | Lecture on minerals |
| Jan 26 | L2 | Lecture on magma |

# Discussion

Q1. What is a mineral?

Q2. What happened at Etna on March 3?
"""
SHEET = [
    ["Day", "Subject", "Hand in"],
    ["September 8", "Supply", "MP 1"],
    ["September 15", "Demand", "Qz 1"],
    ["September 22", "Prices", "MP 2"],
    ["September 29", "Taxes", "Qz 2"],
    ["October 6", "Trade", "MP 3"],
]
PROSE = """# Deadlines

- DB1 closes on April 6.
- DB2 closes on April 13.
- DB3 closes on April 20.
- R1 is due on May 4.
- R2 is due on May 11.

# Reflections

Reflection 2 is about your field visit.
"""
DAYS = "Jan 19|Jan 26|Feb 2 |Feb 9|Feb 16|Feb 23|Mar 2|Mar 9|March 3|April 6|April 13|April 20|May 4|May 11"
DAYS += "|September 8|September 15|September 22|September 29|October 6|Tuesday|Thursday"
FILES = {
    "rocks": {"schedule.csv": SCHEDULE},
    "lectures": {"plan.md": LECTURES},
    "economics": {"term.xlsx": workbook(SHEET)},
    "society": {"syllabus.md": PROSE},
    "weeks": {"weeks.csv": "Week,Date,Topic\n1,Jan 19,Rocks\n2,Jan 26,Soil\n11,April 6,Ice\n12,April 13,Wind\n"},
    "sections": {
        "section_okafor.txt": "The section meets on Tuesday in Hall B.",
        "section_lindqvist.txt": "The section meets on Thursday in Hall C.",
    },
}
CASES = [
    ("rocks", "When is Quiz 2?", ["Feb 9"]),
    ("rocks", "When is the third quiz?", ["Feb 23"]),
    ("rocks", "When is CC4 due?", ["Feb 9"]),
    ("rocks", "when is cc 4 due", ["Feb 9"]),
    ("rocks", "When is Concept Check 4 due?", ["Feb 9"]),
    ("rocks", "When is RR2 due?", ["Mar 9"]),
    ("rocks", "When is CC9 due?", []),
    ("rocks", "When is quiz 7?", []),
    ("lectures", "When is lecture 2?", ["Jan 26"]),
    ("lectures", "When is lab 2?", []),
    ("lectures", "When is quiz 2?", []),
    ("economics", "When is quiz 2?", ["September 29"]),
    ("economics", "When is mini project 2 due?", ["September 22"]),
    ("economics", "When is MP3 due?", ["October 6"]),
    ("society", "When does discussion board 2 close?", ["April 13"]),
    ("society", "When does DB3 close?", ["April 20"]),
    ("society", "When is reflection 2 due?", ["May 11"]),
    ("weeks", "What is the topic of week 11?", ["April 6"]),
    ("sections", "When does Lindqvist's section meet?", ["Thursday"]),
]


async def test_an_item_gets_its_own_day_and_no_other(app):
    for course, files in FILES.items():
        for name, content in files.items():
            await add(app, course, name, content)
    given = []
    for course, question, _ in CASES:
        answer = await (await enrol(app, course)).quote(question, thread=question)
        given.append((course, question, [day for day in DAYS.split("|") if day in f"{answer.text} {answer.quote}"]))
    assert [one for one, case in zip(given, CASES, strict=True) if one != case] == []
