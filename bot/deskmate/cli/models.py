"""models list, show, promote and rollback."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from deskmate.cli.common import AnyCourse, Json, course_id, print_json, print_table, run

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.inference.registry import Model

commands = typer.Typer()
models = typer.Typer(help="Work with models.", no_args_is_help=True)
commands.add_typer(models, name="models")


def model_json(model: "Model") -> dict[str, Any]:
    shown = {name: value for name, value in vars(model).items() if name not in ("folder", "fingerprint", "confidence")}
    return {**shown, "name": model.name, "path": str(model.path), "report": str(model.report)}


@models.command("list")
def list_models(as_json: Json = False) -> None:
    """List the models in use, other chat models in the cache, and those that were trained here."""
    from deskmate.courses.rules import rules_of
    from deskmate.inference.inventory import inventory

    async def listed(app: "App") -> list[dict[str, Any]]:
        entries = [{**vars(entry), "path": str(entry.path)} for entry in inventory(app.settings)]
        async with app.pool.connection() as connection:
            in_use = await app.registry.in_use(connection)
            for model in reversed(await app.registry.find(connection)):
                course = (await rules_of(connection, model.course_id)).name or None
                state = {"active": model.id in in_use, "downloaded": model.path.exists(), "state": model.state}
                entries.append({**model_json(model), "course": course, **state})
        return entries

    entries = run(listed)
    if as_json:
        print_json(entries)
        return
    active = {True: "yes", False: "no"}
    pretrained, trained = ([entry for entry in entries if ("id" in entry) == has_id] for has_id in (False, True))
    print_table(
        ["kind", "name", "active", "path"],
        [
            [e["kind"], e["name"], active[e["active"]], e["path"] if e["downloaded"] else "(fetched on first use)"]
            for e in pretrained
        ],
    )
    if trained:
        print()
        print_table(
            ["id", "kind", "stage", "course", "active", "state"],
            [
                [e["id"], e["kind"], e["stage"], e["course"] or "(all)", active[e["active"]], e["state"]]
                for e in trained
            ],
        )


@models.command()
def show(model_id: int, as_json: Json = False) -> None:
    """Show what a trained model learnt from, and its scores."""

    async def load(app: "App") -> "Model":
        async with app.pool.connection() as connection:
            return await app.registry.get(connection, model_id)

    model = run(load)
    if as_json:
        print_json(model_json(model))
        return
    print(f"{model.name}: {model.state}. {model.reason}".strip())
    facts = {"stage": model.stage, "base": model.base, "seed": model.seed, **model.data, **model.scores}
    for name, value in {**facts, "report": model.report}.items():
        print(f"  {name.replace('_', ' ')}: {value}")
    if measures := [one for one in model.measures if one["questions"]]:
        heads = ["name", "demand", "questions", "current", "candidate", "is_met"]
        print_table(heads, [[one[head] for head in heads] for one in measures])


@models.command()
def promote(
    model_id: Annotated[int | None, typer.Argument(help="By default, the newest model that passed the gate.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Promote it even if it has not passed the gate.")] = False,
    as_json: Json = False,
) -> None:
    """Serve a trained model from the next question on."""
    from deskmate.services import promotions
    from deskmate.services.actor import OPERATOR

    async def promoted(app: "App") -> "Model":
        async with app.pool.connection() as connection:
            registry = app.registry
            model = await (registry.candidate(connection) if model_id is None else registry.get(connection, model_id))
            await promotions.promote(registry, connection, OPERATOR, model, force=force)
        return model

    model = run(promoted)
    if as_json:
        print_json(model_json(model))
    else:
        print(f"{model.name.capitalize()} serves now. `deskmate models rollback` undoes that.")


@models.command()
def rollback(course: AnyCourse = None, as_json: Json = False) -> None:
    """Undo the latest promotion, from the next question on."""
    from deskmate.services import promotions
    from deskmate.services.actor import OPERATOR

    async def rolled_back(app: "App") -> "Model":
        only = None if course is None else await course_id(app, course)
        async with app.pool.connection() as connection:
            return await promotions.roll_back(app.registry, connection, OPERATOR, only)

    model = run(rolled_back)
    if as_json:
        print_json(model_json(model))
    else:
        print(f"{model.name.capitalize()} no longer serves. What served before it does again.")
