"""The console page on which staff see, confirm, reject and correct the dates that were found."""

from collections.abc import Mapping
from datetime import date, time

from deskmate.plugin import Context, DeskmateError, PageField, PageForm, PageRow, PageSection
from deskmate_calendar.course_calendar import Calendar, Notice
from deskmate_calendar.decisions import correct, decide
from deskmate_calendar.resolve import CalendarEntry

_WAITING_LISTED = 50  # The console shows this many rows, and nobody should confirm a date that they have not seen.


def show(context: Context) -> list[PageSection]:
    calendar = Calendar.of(context)
    disputed = {text.key for work in calendar.works if work.rivals for text in [work.entry, *work.rivals]}
    waiting, texts = calendar.unconfirmed, calendar.texts
    listed = waiting[:_WAITING_LISTED]
    said = "Until you confirm a date, students are told that it is unconfirmed, and get no reminder of it."
    said += f" Times are in {context.zone}."
    if len(listed) < len(waiting):
        said += f" These are the first {len(listed)} of {len(waiting)}."
    if not waiting:
        said = "Nothing waits." if texts else "No dates have been found yet. Add a syllabus, a schedule or an ICS file."
    plain = [text.key for text in listed if text.key not in disputed]
    label = (
        f"Confirm all {len(plain)}" if len(plain) == len(listed) else f"Confirm the {len(plain)} that are not disputed"
    )
    forms = [PageForm(label, {"action": "confirm", "keys": " ".join(plain)})] if len(plain) > 1 else []
    sections = [PageSection("To confirm", said, [_row(one, None, one.key in disputed) for one in listed], forms)]
    if problems := [unread for unread in calendar.schedule.unread if unread.problem]:
        rows = [PageRow(unread.line.document.name, unread.problem, str(unread.line)) for unread in problems]
        sections.append(PageSection("Not read", "Mend these in the document, or in the calendar's settings.", rows))
    for heading, verdict in (("Confirmed", True), ("Rejected", False)):
        if rows := [_row(text, verdict, text.key in disputed) for text in texts if calendar.verdict(text) is verdict]:
            sections.append(PageSection(heading, rows=rows))
    return sections


def _row(text: CalendarEntry | Notice, verdict: bool | None, is_disputed: bool) -> PageRow:
    forms = [
        PageForm(action.capitalize(), {"action": action, "keys": text.key})
        for action, gives in (("confirm", True), ("reject", False))
        if verdict is not gives
    ]
    tag = "disputed" * is_disputed
    if isinstance(text, Notice):
        return PageRow("This may change a date", str(text.line), "Reject it once the date is right.", tag, forms)
    fields = [
        PageField("title", "Name", text.title),
        PageField("day", "Date", str(text.day), "date"),
        PageField("clock", "Time, if any", f"{text.clock:%H:%M}" if text.clock else "", "time"),
    ]
    forms.append(PageForm("Correct", {"action": "correct", "keys": text.key}, fields))
    return PageRow(text.title, text.when, f"{'Corrected by staff from ' * text.is_redated}{text.line}", tag, forms)


def submit(context: Context, values: Mapping[str, str]) -> str:
    action, keys = values.get("action"), values.get("keys", "")
    if action in ("confirm", "reject"):
        return decide(context, keys.split(), is_confirmed=action == "confirm")
    try:
        day = date.fromisoformat(values.get("day", ""))
        clock = time.fromisoformat(values["clock"]) if values.get("clock") else None
    except ValueError:
        raise DeskmateError("Choose a date, such as 2027-03-05. The time, such as 17:00, may be left empty.") from None
    return correct(context, keys, day, clock, values.get("title", ""))


def waiting(context: Context) -> int:
    return len(Calendar.of(context).unconfirmed)
