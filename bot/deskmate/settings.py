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
from deskmate.errors import DeskmateError, advice_on, first_line


# Root uses /var, because Postgres runs as an unprivileged user who cannot enter root's home.
def _default_home() -> Path:
    return Path("/var/lib/deskmate") if os.geteuid() == 0 else platformdirs.user_data_path("deskmate")


def _default_cache() -> Path:
    return Path("/var/cache/deskmate") if os.geteuid() == 0 else platformdirs.user_cache_path("deskmate")


def _default_cache_mb() -> int:
    """The memory that is left beside about 3,500 MB of models, but at least 200 MB and at most 1,800 MB."""
    return max(min(machine.memory_bytes() // 10**6 - 3500, 1800), 200)


class Minimums(BaseModel, frozen=True, extra="forbid"):
    """How much data each training stage waits for."""

    reward: int = Field(default=100, ge=1)
    """Ratings needed to train the reward model."""
    sft: int = Field(default=50, ge=1)
    """Answers from staff needed for `sft`."""
    ppo: int = Field(default=100, ge=1)
    """Questions needed for `ppo`."""
    preference: int = Field(default=50, ge=1)
    """Ratings needed for `preference`."""
    retriever: int = Field(default=50, ge=1)
    """Ratings that point to a line, below which `retriever` has the model write questions."""
    gate: int = Field(default=20, ge=1)
    """Unseen questions with an answer from staff, needed for the gate."""


class Learning(BaseModel, frozen=True, extra="forbid"):
    origins: tuple[Literal["slack", "discord"], ...] = ()
    """The platforms (`slack`, `discord`) that have permitted you to train on their messages."""
    asked: tuple[str, ...] = ()
    """The platforms for which `connect` has already asked about that permission."""
    schedule: str = Field(default="", pattern=r"(?i)^(((mon|tue|wed|thu|fri|sat|sun) )?([01]?\d|2[0-3]):[0-5]\d)?$")
    """When `up` runs `train all --generator` for each course, by the server's clock: `03:00` or `sun 03:00`."""
    promotion: Literal["confirm", "automatic"] = "confirm"
    """Whether a model shared by all courses waits for `models promote` after passing the gate."""
    weights: str = ""
    """The model's safetensors, for training when `model` is a GGUF file."""
    minimums: Minimums = Minimums()


class Settings(BaseSettings):
    """The installation's settings. `make docs` builds their reference page from the fields' docstrings."""

    model_config = SettingsConfigDict(
        env_prefix="DESKMATE_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    home: Path = Field(default_factory=_default_home)
    """The folder for the embedded database and trained models."""
    cache: Path = Field(default_factory=_default_cache)
    """The folder for models, Postgres and pandoc. It is safe to delete while deskmate is stopped."""
    database_url: SecretStr | None = None
    """Your own Postgres, as `postgresql://user:password@host/database`, in place of the embedded one."""
    min_free_mb: int = Field(default=500, ge=0)
    """The disk space that uploads, training and backups leave free."""

    model: str = "smollm3"
    """The language model that writes answers."""
    context_tokens: int = Field(default=4096, ge=512)
    """The size of the model's context, up to its own window."""
    gpu_layers: int = Field(default=-1, ge=-1)
    """How many of the model's layers run on the GPU. -1 means as many as fit."""
    threads: int = Field(default_factory=lambda: min(machine.cores(), 8), ge=1)
    """The CPU threads for running models."""
    slots: int = Field(default=8, ge=1, le=32)
    """How many answers are written at once."""
    cache_mb: int = Field(default_factory=_default_cache_mb, ge=0)
    """Memory for the prompts that the model has already read, up to 16,384 tokens and 200 prompts."""
    disk_cache_mb: int = Field(default=2000, ge=0)
    """Disk space in which the model keeps what it has read across restarts. 0 keeps nothing."""
    engine_url: str = Field(default="", pattern=r"^(https?://\S+)?$")
    """An OpenAI-compatible server that writes answers in place of the local model."""
    engine_key: SecretStr | None = None
    """That server's API key."""
    engine_seconds: float = Field(default=30, gt=0)
    """How long to wait for that server before showing the quote alone."""

    embedder: str = "intfloat/e5-small-v2"
    """The search embedder for English documents."""
    multilingual_embedder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The search embedder for other languages."""
    metric: Literal["cosine", "l2", "dot"] = "cosine"
    """How vectors are compared. Use the metric that the embedder was trained for."""
    index: str = "auto"
    """The kind of vector index: `auto`, `exact`, `hnsw`, `lsh` or `pq`."""

    slack_bot_token: SecretStr | None = Field(default=None, validation_alias="slack_bot_token")
    """Slack's bot token, `xoxb-…`."""
    slack_app_token: SecretStr | None = Field(default=None, validation_alias="slack_app_token")
    """Slack's app-level token, `xapp-…`."""
    slack_api_url: str = "https://slack.com/api/"
    """The address of Slack's API."""
    discord_token: SecretStr | None = Field(default=None, validation_alias="discord_token")
    """The Discord bot's token."""
    max_wait_seconds: float = Field(default=45, ge=0)
    """A chat question that would wait longer than this for the model gets its quote alone."""
    channels: dict[str, str] = Field(default_factory=dict)
    """A course name for each channel id. `/deskmate bind` overrides it."""

    host: str = "127.0.0.1"
    """The address on which the console and the API listen."""
    port: int = Field(default=8750, ge=0, le=65535)
    """Their port."""
    public_url: str = Field(default="", pattern=r"^(https?://[^\s/]+/?)?$")
    """The console's address behind your proxy, as `https://host`."""
    metrics_key: SecretStr | None = None
    """The bearer token that opens `/metrics`."""
    log_format: Literal["text", "json"] = "text"
    """The format of the log of `up`."""
    keep_days: int = Field(default=365, ge=0, le=36500)
    """The age at which questions, answers and ratings are deleted. 0 keeps them."""

    learning: Learning = Learning()
    plugins: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each plugin's settings for all courses, under `[plugins.NAME]`."""

    @field_validator("home", "cache")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    @property
    def states(self) -> Path:
        """The folder for `disk_cache_mb`. It holds courses' text, so it is not in `cache`, which may be shared."""
        return self.home / "states"

    def sign_in_link(self, token: str) -> str:
        return f"{self.public_url.rstrip('/') or f'http://localhost:{self.port}'}/sign-in?token={token}"

    def environment(self) -> dict[str, str]:
        """The environment for a child command that uses the same data and models. Chat tokens are not added to it."""
        variables = dict(os.environ)
        for name, value in self.model_dump(mode="json").items():
            if isinstance(secret := getattr(self, name), SecretStr):
                value = secret.get_secret_value()
            if value is not None and not name.endswith("_token"):
                variables[f"DESKMATE_{name.upper()}"] = value if isinstance(value, str) else json.dumps(value)
        return variables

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
    """Writes the values to the home's deskmate.toml, keeps the rest of it, and makes it readable by its owner only."""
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
    # Unlike Path.is_file, os.path.isfile returns False in a folder that this user cannot enter.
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
        cause = advice_on(fault)
        name = ".".join(part for part in fault["loc"] if isinstance(part, str))
        cause = 'write a time such as "03:00" or "sun 03:00"' if name == "learning.schedule" else cause
        cause = "write it as https://host, with no path" if name == "public_url" else cause
        raise DeskmateError(f"Setting {name}: {cause}. Correct it in deskmate.toml or the environment.") from error
    except ValueError as error:
        raise DeskmateError(f"Settings: {first_line(error)}. Write it as JSON, or set it in deskmate.toml.") from error
