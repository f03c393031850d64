"""The Insights page, and its figures as CSV."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

from fastapi import APIRouter, Response

from deskmate.gaps.listing import ASKED_IN_PRIVATE
from deskmate.services.gaps import list_gaps
from deskmate.services.insights import WAIT_LABELS, tallies_of
from deskmate.web.gaps import UPDATE_SECONDS
from deskmate.web.pages import AtCourse, missing

router = APIRouter(prefix="/c/{course_id}")
WEEKS, TOPICS, GAPS = 16, 12, 6


@router.get("/insights")
async def insights(visit: AtCourse) -> Response:
    tallies = await visit.app.pool.run(tallies_of, visit.course_id)
    gaps, _ = await list_gaps(visit.app, visit.actor, visit.course_id, UPDATE_SECONDS)
    last = max((tally.week for tally in tallies), default=date.min)
    weeks = [week for n in reversed(range(WEEKS)) if tallies and (week := last - timedelta(weeks=n)) >= tallies[0].week]
    counts: dict[str, dict[str, Counter[date]]] = defaultdict(lambda: defaultdict(Counter))
    for tally in (tally for tally in tallies if tally.week in weeks):
        counts[tally.measure][tally.label][tally.week] = tally.count
    topics = sorted(counts["topic"].items(), key=lambda topic: -topic[1].total())[:TOPICS]
    waits = {label: counts["wait"][label].total() for label in WAIT_LABELS}
    return visit.page(
        "insights", weeks=weeks, counts=counts, topics=topics, waits=waits, gaps=gaps[:GAPS], private=ASKED_IN_PRIVATE
    )


@router.get("/insights/{name}.csv")
async def export(visit: AtCourse, name: str) -> Response:
    rows: list[Sequence[object]]
    if name == "weeks":
        rows = [("week", "measure", "label", "count")]
        rows += [(t.week, t.measure, t.label, t.count) for t in await visit.app.pool.run(tallies_of, visit.course_id)]
    elif name == "gaps":
        gaps, _ = await list_gaps(visit.app, visit.actor, visit.course_id, UPDATE_SECONDS)
        rows = [("question", "people", "declined", "rated down")]
        rows += [(gap.question or ASKED_IN_PRIVATE, gap.people, gap.declined, gap.rated_down) for gap in gaps]
    else:
        raise missing()
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(
        [_as_text(cell) for cell in row] for row in rows
    )
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


def _as_text(cell: object) -> object:
    """Escapes text that starts like a formula, which a spreadsheet would otherwise run."""
    if not isinstance(cell, str):
        return cell
    text = " ".join(cell.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) else text
