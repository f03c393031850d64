"""The console page on which staff follow a Canvas course or a website, and see how its last fetch went."""

from collections.abc import Mapping

from deskmate.plugin import Context, DeskmateError, PageField, PageForm, PageRow, PageSection
from deskmate_sync import places

_TOKEN = PageField("token", "Access token", kind="secret")
_SOON = "The fetch begins within a minute. Reload this page to see how it went."
_ABOUT_CANVAS = (
    "Follow a course's files, pages, syllabus, announcements and assignments. Students get only what the whole class "
    "can see in Canvas. To get a token, an instructor opens Account, Settings, New Access Token in Canvas. "
    "It can do all that its owner can, and is kept in deskmate's database and backups, so let it expire with the term."
)


def show(context: Context) -> list[PageSection]:
    rows = [_row(context, address) for address in places.followed(context)]
    about = "Each is fetched every hour. What is deleted there is removed here." if rows else "Nothing is followed yet."
    if not context.is_zone_set:
        about += f" Set the course's time zone under Settings, or the calendar lists deadlines in {context.zone}."
    course = PageForm(
        "Follow a Canvas course", {"action": "canvas"}, [PageField("address", "Course's address"), _TOKEN]
    )
    site = PageForm("Follow an address", {"action": "site"}, [PageField("address", "Address")])
    return [
        PageSection("Followed", about, rows),
        PageSection("Canvas", _ABOUT_CANVAS, forms=[course]),
        PageSection(
            "Websites",
            "Follow a public website other than Canvas, or a repository whose address ends in .git.",
            forms=[site],
        ),
    ]


def _row(context: Context, address: str) -> PageRow:
    forms = [PageForm("Fetch now", {"action": "fetch", "address": address})]
    if places.is_canvas(context, address):
        forms.append(PageForm("Replace the token", {"action": "canvas", "address": address}, [_TOKEN]))
    forms.append(PageForm("Stop following", {"action": "stop", "address": address}))
    if not (report := places.last_report(context, address)):
        return PageRow(address, "It waits to be fetched.", forms=forms)
    return PageRow(address, report["text"], report["at"], "failed" * (report["outcome"] == "failed"), forms)


def submit(context: Context, values: Mapping[str, str]) -> str:
    from deskmate_sync.network import Route

    action, address = values.get("action"), values.get("address", "").strip()
    if action == "canvas":
        return f"I follow {places.follow_canvas(context, address, values.get('token', '').strip())}. {_SOON}"
    if action == "site":
        if not address.lower().startswith(("http://", "https://")):
            raise DeskmateError("Give an address that starts with https://.")
        places.refuse_tokens(address)
        places.check_room(context, address)
        Route(address, context.settings)  # It raises if the site is unknown or private.
        places.follow(context, address)
    if address not in places.followed(context):
        raise DeskmateError("That address is not followed any more.")
    if action == "stop":
        return places.unfollow(context, address)
    places.fetch_soon(context, address)
    return _SOON


def waiting(context: Context) -> int:
    reports = [places.last_report(context, address) for address in places.followed(context)]
    return sum(report["outcome"] == "failed" for report in reports if report)
