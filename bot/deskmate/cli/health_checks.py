"""What `deskmate doctor` checks. Each check returns what it found, or raises with the cause and the fix."""

import asyncio
import platform
import shutil
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from deskmate import machine
from deskmate.app import engine_for
from deskmate.db.pool import DatabaseError, open_pool
from deskmate.errors import DeskmateError, first_line
from deskmate.inference.inventory import inventory
from deskmate.inference.registry import with_tuned_model
from deskmate.plugins.loading import installed_plugins
from deskmate.plugins.switches import all_loaded
from deskmate.services.monitoring import database_status
from deskmate.settings import Settings


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


async def check_all(settings: Settings) -> list[Finding]:
    findings = []
    with suppress(DeskmateError, OSError, DatabaseError):  # The database check below reports these.
        async with open_pool(settings) as pool, pool.connection() as connection:
            settings = await with_tuned_model(connection, settings)
    for name, check in _CHECKS.items():
        try:
            findings.append(Finding(name, True, await check(settings)))
        except DeskmateError as error:
            findings.append(Finding(name, False, str(error)))
        except (OSError, DatabaseError) as error:
            findings.append(Finding(name, False, f"{first_line(error)}. Mend that, and run this again."))
    return findings


async def _database(settings: Settings) -> str:
    async with open_pool(settings) as pool:
        return f"{await database_status(pool)}, {'external' if settings.database_url else 'embedded'}"


async def _models(settings: Settings) -> str:
    missing = [entry.kind for entry in inventory(settings) if entry.active and not entry.downloaded]
    return f"downloaded on first use: {', '.join(missing)}" if missing else "all are downloaded"


async def _engine(settings: Settings) -> str:
    if any(entry.kind == "chat" and entry.active and not entry.downloaded for entry in inventory(settings)):
        return "not tried, since the model is not downloaded; `deskmate ask hello` does that"
    async with aclosing(engine_for(settings)) as engine:
        return await engine.describe()


async def _processor(settings: Settings) -> str:
    described = Path("/proc/cpuinfo")
    if platform.machine() == "x86_64" and described.exists() and " avx2" not in described.read_text():
        raise DeskmateError(
            "It lacks AVX2, so the model is very slow. Use another machine, or set DESKMATE_ENGINE_URL."
        )
    if settings.threads > machine.cores():
        raise DeskmateError(f"{settings.threads} threads share {machine.cores()} cores. Unset DESKMATE_THREADS.")
    return f"{platform.machine()}, {machine.cores()} cores, {machine.memory_bytes() / 1e9:.0f} GB of memory"


async def _gpu(settings: Settings) -> str:
    if settings.engine_url:
        return "up to the engine's server"
    from deskmate.inference.engine.devices import devices

    if gpus := [device for device in await asyncio.to_thread(devices) if device.is_gpu]:
        return ", ".join(f"{gpu.name} with {gpu.free_bytes / 1e9:.1f} GB free" for gpu in gpus)
    if shutil.which("nvidia-smi") and Path("/dev/nvidiactl").exists() and settings.gpu_layers:
        raise DeskmateError(
            "There is an NVIDIA GPU, but llama.cpp was built without CUDA. Install the CUDA toolkit and run "
            "`make engine`, or set DESKMATE_GPU_LAYERS=0."
        )
    return "none"


async def _tokens(settings: Settings) -> str:
    found = []
    if settings.slack_bot_token or settings.slack_app_token:
        from deskmate.chat.slack import setup as slack

        if not (settings.slack_bot_token and settings.slack_app_token):
            raise DeskmateError("Slack needs two tokens, and one is not set. Run `deskmate connect slack`.")
        tokens = settings.slack_bot_token.get_secret_value(), settings.slack_app_token.get_secret_value()
        installation = await slack.check_tokens(*tokens, settings.slack_api_url)
        if installation.missing_scopes:
            raise DeskmateError(installation.shortfall)
        found.append(f"Slack ({installation.workspace})")
    if settings.discord_token:
        from deskmate.chat.discord import setup as discord

        bot = await discord.check_token(settings.discord_token.get_secret_value())
        if bot.faults:
            raise DeskmateError(" ".join(bot.faults))
        found.append(f"Discord ({bot.name})")
    return " and ".join(found) or "none; `deskmate connect slack` or `deskmate connect discord` sets them up"


async def _disk(settings: Settings) -> str:
    free = {name: machine.free_bytes(getattr(settings, name)) for name in ("home", "cache")}
    for name in free:
        machine.check_room(getattr(settings, name), settings.min_free_mb)
    return ", ".join(f"{count / 1e9:.0f} GB free for the {name}" for name, count in free.items())


async def _plugins(settings: Settings) -> str:
    if broken := [f"{plugin.name}: {plugin.error}" for plugin in await all_loaded() if plugin.error]:
        raise DeskmateError(f"{'; '.join(broken)}. Update or uninstall it.")
    return ", ".join(plugin.name for plugin in installed_plugins())


_CHECKS: dict[str, Callable[[Settings], Awaitable[str]]] = {
    "database": _database,
    "models": _models,
    "engine": _engine,
    "processor": _processor,
    "gpu": _gpu,
    "tokens": _tokens,
    "disk": _disk,
    "plugins": _plugins,
}
