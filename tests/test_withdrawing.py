"""What students must no longer get: hidden text in old posts, drafts in an export, and an erased person's models."""

import asyncio
from datetime import UTC, datetime

import pytest

from chats import slack_chat
from conftest import add, eventually
from deskmate.chat.background.redaction import redact_posts
from deskmate.inference.registry import Kind, Tuning


@pytest.fixture
async def chat(settings):
    async with slack_chat(settings.model_copy(update={"max_wait_seconds": 0})) as chat:
        await chat.enlist("weather")
        yield chat


async def exported(chat, person):
    await chat.command(person, None, "export")
    return " ".join(post.text for post in chat.posts(None, person=person))


async def test_a_quote_goes_from_a_post_of_any_age_and_other_posts_are_left_alone(chat, monkeypatch):
    facts = {"essay": "May 3", "poster": "June 9", "report": "July 7"}
    for work, day in facts.items():
        await add(chat.app, "weather", f"{work}.txt", f"The {work} is due on {day}.")
    asked = {work: (await chat.ask("ann", work, f"When is the {work} due?"))[1] for work in facts}
    await chat.sql("UPDATE outbox SET created_at = now() - interval '200 days' RETURNING id")
    outbox, revised = chat.app.outbox, []
    refresh = outbox.refresh

    async def counting(*arguments, **options):
        revised.append(await refresh(*arguments, **options))

    def quoted():
        return [work for work, day in facts.items() if day in chat.replies(asked[work])[0].text]

    monkeypatch.setattr(outbox, "refresh", counting)
    assert quoted() == ["essay", "poster", "report"]
    await chat.command("prof", None, "remove essay.txt for good")
    await eventually(lambda: quoted() == ["poster", "report"])
    await chat.command("prof", None, "hide poster.txt")
    await eventually(lambda: quoted() == ["report"])
    await add(chat.app, "weather", "trip.txt", "Bring a hat.")
    async with chat.app.pool.connection() as connection:
        await redact_posts(outbox, connection)
    assert sum(revised) == 2


async def test_an_export_holds_a_draft_only_once_staff_approve_it(chat):
    await add(chat.app, "weather", "plan.txt", "The essay is due on May 3.")
    await chat.command("prof", "staff", "bind weather staff")
    await chat.command("prof", "qa", "mode drafts")
    await chat.say("ann", "qa", "When is the essay due?", mention=True)
    await chat.say("bo", "open", "When is the essay due?", mention=True)
    await chat.sql("UPDATE answers SET text = 'Hand it in by May 3.', outcome = 'answered' RETURNING id")
    before = await exported(chat, "ann")
    assert "When is the essay due?" in before and "May 3" not in before
    assert "May 3" in await exported(chat, "bo")

    await chat.click("prof", chat.tickets()[0], "Approve")
    assert "May 3" in await exported(chat, "ann")
    await chat.command("prof", None, "hide plan.txt")
    for person in ("ann", "bo"):
        await chat.command(person, None, "export")
        await eventually(lambda person=person: "May 3" not in chat.posts(None, person=person)[-1].text)


async def test_forgetting_a_person_withdraws_what_learnt_from_them_and_all_built_on_it(chat, deskmate):
    registry = chat.app.registry

    async def trained(kind, people=(), parents=()):
        ids = await chat.sql("SELECT person_id FROM identities WHERE platform_user = ANY(%s)", list(people))
        columns = {"kind": kind, "stage": "sft", "base": registry.base_for(kind), "seed": 0, "fingerprint": ""}
        async with chat.app.pool.connection() as connection:
            model = await registry.begin(
                connection, [], [row["person_id"] for row in ids], course_id=1, parents=[*parents], data={}, **columns
            )
            model.folder.mkdir(parents=True)
            model.path.touch()
            model = await registry.update(connection, model, finished_at=datetime.now(UTC))
            if kind.is_adapter:
                await registry.promote(connection, model, force=True)
        return model

    async def in_use():
        async with chat.app.pool.connection() as connection:
            return await registry.tuning(connection, 1), await registry.newest(connection, 1, Kind.REWARD)

    await chat.command("prof", None, f"staff add {chat.mention('ann')} {chat.mention('bo')}")
    first, reward = await trained(Kind.ADAPTER, ["UBO"]), await trained(Kind.REWARD, ["UANN"])
    built_on_it = await trained(Kind.ADAPTER, parents=[reward.id])
    assert await in_use() == (Tuning(built_on_it), reward)

    assert "withdrawn the models that learnt from you: adapter 3, reward 2." in await chat.command(
        "ann", None, "forget me"
    )
    assert await in_use() == (Tuning(first), None)
    assert "erased since" in await asyncio.to_thread(deskmate.fails, "models", "promote", 3, "--force")
    assert "Withdrew the models that learnt from them: adapter 1." in await asyncio.to_thread(
        deskmate, "forget", "slack:UBO"
    )
    assert await in_use() == (Tuning(), None)
    assert "No promotion is left" in await chat.command("prof", None, "rollback")
