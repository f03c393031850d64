"""Settings, from the environment and deskmate.toml."""

import json
import os
import tomllib
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from deskmate import machine
from deskmate.errors import DeskmateError, first_line


# Root's own home is closed to the unprivileged user who runs Postgres.
def _default_home() -> Path:
    return Path("/var/lib/deskmate") if os.geteuid() == 0 else platformdirs.user_data_path("deskmate")


def _default_cache() -> Path:
    return Path("/var/cache/deskmate") if os.geteuid() == 0 else platformdirs.user_cache_path("deskmate")


def _default_cache_mb() -> int:
    """What is left of the memory beside the models, within reason."""
    return max(min(machine.memory_bytes() // 10**6 - 3500, 1800), 200)


class Minimums(BaseModel, frozen=True, extra="forbid"):
    """What each stage waits for."""

    reward: int = Field(default=100, ge=1)
    sft: int = Field(default=50, ge=1)
    ppo: int = Field(default=100, ge=1)
    preference: int = Field(default=50, ge=1)
    retriever: int = Field(default=50, ge=1)
    gate: int = Field(default=20, ge=1)


class Learning(BaseModel, frozen=True, extra="forbid"):
    origins: tuple[Literal["slack", "discord"], ...] = ()
    asked: tuple[str, ...] = ()
    """The platforms about which `connect` has asked."""
    schedule: str = Field(default="", pattern=r"(?i)^(((mon|tue|wed|thu|fri|sat|sun) )?([01]?\d|2[0-3]):[0-5]\d)?$")
    promotion: Literal["confirm", "automatic"] = "confirm"
    """Of the models that all courses share."""
    weights: str = ""
    minimums: Minimums = Minimums()


class Settings(BaseSettings):
    """Each field is described in docs/settings.md."""

    model_config = SettingsConfigDict(
        env_prefix="DESKMATE_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    home: Path = Field(default_factory=_default_home)
    cache: Path = Field(default_factory=_default_cache)
    database_url: SecretStr | None = None
    min_free_mb: int = Field(default=500, ge=0)

    model: str = "smollm3"
    context_tokens: int = Field(default=4096, ge=512)
    gpu_layers: int = Field(default=-1, ge=-1)
    threads: int = Field(default_factory=lambda: min(machine.cores(), 8), ge=1)
    slots: int = Field(default=8, ge=1, le=32)
    cache_mb: int = Field(default_factory=_default_cache_mb, ge=0)
    engine_url: str = Field(default="", pattern=r"^(https?://\S+)?$")
    engine_key: SecretStr | None = None
    engine_seconds: float = Field(default=30, gt=0)

    embedder: str = "intfloat/e5-small-v2"
    multilingual_embedder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    metric: Literal["cosine", "l2", "dot"] = "cosine"
    index: str = "auto"

    slack_bot_token: SecretStr | None = Field(default=None, validation_alias="slack_bot_token")
    slack_app_token: SecretStr | None = Field(default=None, validation_alias="slack_app_token")
    slack_api_url: str = "https://slack.com/api/"
    discord_token: SecretStr | None = Field(default=None, validation_alias="discord_token")
    max_wait_seconds: float = Field(default=45, ge=0)
    channels: dict[str, str] = Field(default_factory=dict)

    host: str = "127.0.0.1"
    port: int = Field(default=8750, ge=0, le=65535)
    public_url: str = Field(default="", pattern=r"^(https?://[^\s/]+/?)?$")
    metrics_key: SecretStr | None = None
    log_format: Literal["text", "json"] = "text"
    keep_days: int = Field(default=365, ge=0, le=36500)

    learning: Learning = Learning()
    plugins: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @field_validator("home", "cache")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    def sign_in_link(self, token: str) -> str:
        return f"{self.public_url.rstrip('/') or f'http://localhost:{self.port}'}/sign-in?token={token}"

    def environment(self) -> dict[str, str]:
        """For a command that is to work on the same data with the same models."""
        own = {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in self.model_dump(mode="json").items()
        }
        own |= {name: value.get_secret_value() for name, value in self if isinstance(value, SecretStr)}
        own = {
            name: value
            for name, value in own.items()
            if getattr(self, name) is not None and not name.endswith("_token")
        }
        return {**os.environ, **{f"DESKMATE_{name.upper()}": value for name, value in own.items()}}

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The file's values arrive as arguments, and the environment overrides them.
        return env_settings, init_settings


def _home_file() -> Path:
    return Path(os.environ.get("DESKMATE_HOME") or _default_home()).expanduser() / "deskmate.toml"


def save_settings(values: Mapping[str, Any]) -> Path:
    """In the home's deskmate.toml, which only its owner may then read. All else in the file stays as it is."""
    import tomlkit

    path = _home_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    path.chmod(0o600)
    document = tomlkit.parse(path.read_text("utf-8-sig"))
    _merge(document, values)
    path.write_text(tomlkit.dumps(document), "utf-8")
    return path


def _merge(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if key == "learning" and isinstance(value, Mapping) and isinstance(table.get(key), MutableMapping):
            table[key].update(value)
        else:
            table[key] = value


def load_settings() -> Settings:
    values: dict[str, Any] = {}
    # Unlike Path.is_file, os.path.isfile says no in a working folder that is closed to this user.
    for path in (_home_file(), *filter(os.path.isfile, [Path("deskmate.toml")])):
        try:
            _merge(values, tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {})
        except OSError as error:
            raise DeskmateError(
                f"Cannot read {path}: {error.strerror}. Run this as the user who owns it, or change its permissions."
            ) from error
        except ValueError as error:
            raise DeskmateError(f"{path} is not valid TOML in UTF-8: {first_line(error)}. Correct the file.") from error
    try:
        return Settings(**values)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        name = ".".join(part for part in fault["loc"] if isinstance(part, str))
        cause = 'write a time such as "03:00" or "sun 03:00"' if name == "learning.schedule" else cause
        cause = "write it as https://host, with no path" if name == "public_url" else cause
        raise DeskmateError(f"Setting {name}: {cause}. Correct it in deskmate.toml or the environment.") from error
    except ValueError as error:
        raise DeskmateError(f"Settings: {first_line(error)}. Write it as JSON, or set it in deskmate.toml.") from error
