"""The commands models list, show, promote and rollback."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deskmate.cli.common import (
    AnyCourse,
    Commands,
    Json,
    course_filter,
    open_app,
)
from deskmate.cli.output import print_json, print_result, table_of

if TYPE_CHECKING:
    from deskmate.inference.registry import Model

commands = Commands()
models = commands.group("models", "Work with models.")


def model_json(model: "Model") -> dict[str, Any]:
    shown = {name: value for name, value in vars(model).items() if name not in ("folder", "fingerprint")}
    return {**shown, "name": model.name, "path": str(model.path), "report": str(model.report)}


@models.command("list")
async def list_models(as_json: Json = False) -> None:
    """List the models in use, other chat models in the cache, and those that were trained here."""
    from deskmate.courses.rules import rules_of
    from deskmate.inference.inventory import inventory

    async with open_app() as (app, _), app.pool.connection() as connection:
        pretrained = [{**vars(entry), "path": str(entry.path)} for entry in inventory(app.settings)]
        in_use, trained = await app.registry.in_use(connection), []
        for model in reversed(await app.registry.find(connection)):
            course = (await rules_of(connection, model.course_id)).name or None
            state = {"active": model.id in in_use, "downloaded": model.path.exists(), "state": model.state}
            trained.append({**model_json(model), "course": course, **state})
    if as_json:
        return print_json([*pretrained, *trained])
    for entry in (*pretrained, *trained):
        entry["active"] = "yes" if entry["active"] else "no"
        entry["path"] = entry["path"] if entry["downloaded"] else "(fetched on first use)"
        entry["course"] = entry.get("course") or "(all)"
    _print_fields(["kind", "name", "active", "path"], pretrained)
    if trained:
        print()
        _print_fields(["id", "kind", "stage", "course", "active", "state"], trained)


@models.command()
async def show(model_id: int, as_json: Json = False) -> None:
    """Show what a trained model learnt from, and its scores."""
    async with open_app() as (app, _), app.pool.connection() as connection:
        model = await app.registry.get(connection, model_id)
    if as_json:
        return print_json(model_json(model))
    print(f"{model.name}: {model.state}. {model.reason}".strip())
    facts = {"stage": model.stage, "base": model.base, "seed": model.seed, **model.data, **model.scores}
    for name, value in {**facts, "report": model.report}.items():
        print(f"  {name.replace('_', ' ')}: {value}")
    if measures := [one for one in model.measures if one["questions"]]:
        _print_fields(["name", "demand", "questions", "current", "candidate", "is_met"], measures)


@models.command()
async def promote(
    model_id: Annotated[int | None, typer.Argument(help="By default, the newest model that passed the gate.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Promote it even if it has not passed the gate.")] = False,
    as_json: Json = False,
) -> None:
    """Serve a trained model from the next question on."""
    from deskmate.services.models import promote

    async with open_app() as (app, operator), app.pool.connection() as connection:
        model = await (
            app.registry.candidate(connection) if model_id is None else app.registry.get(connection, model_id)
        )
        await promote(app, operator, model, force=force)
    text = f"{model.name.capitalize()} serves now. `deskmate models rollback` undoes that."
    print_result(as_json, model_json(model), text)


@models.command()
async def rollback(course: AnyCourse = None, as_json: Json = False) -> None:
    """Undo the latest promotion, from the next question on."""
    from deskmate.services.models import roll_back

    async with open_app() as (app, operator):
        model = await roll_back(app, operator, await course_filter(app, course))
    text = f"{model.name.capitalize()} no longer serves. What served before it does again."
    print_result(as_json, model_json(model), text)


def _print_fields(names: list[str], entries: Iterable[Mapping[str, Any]]) -> None:
    print(table_of(names, [[entry[name] for name in names] for entry in entries]))
