"""Finds the safetensors on which a chat model's adapters are trained."""

from pathlib import Path

from deskmate.errors import DeskmateError
from deskmate.inference import hub
from deskmate.inference.chat_model import HUB_NAME, ORIGINAL_WEIGHTS, ChatModel
from deskmate.inference.convert import tunable_config
from deskmate.settings import Settings


def base_weights(settings: Settings) -> Path:
    """Downloads them if needed. A family whose adapters could not be served is refused before that."""
    source = settings.learning.weights or ChatModel.named(settings.model, settings.cache).source
    folder, name = Path(source).expanduser().absolute(), HUB_NAME.fullmatch(ORIGINAL_WEIGHTS.get(source, source))
    repository = name["repository"] if name and not folder.exists() else None
    if repository:
        folder = hub.download(repository, ["config.json"])
    if (folder / "config.json").is_file():
        tunable_config(folder)
        folder = hub.download(repository, hub.WEIGHT_FILES) if repository else folder
        if any(folder.glob("*.safetensors")):
            return folder
    raise DeskmateError(
        f"{source} has no weights that can be trained. Set learning.weights to the hub name or the folder of "
        "the safetensors that your GGUF was made from."
    )
