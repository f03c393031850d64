"""The models that the settings name, and those that lie in the cache."""

from dataclasses import dataclass
from pathlib import Path

from deskmate.models.chat import ChatModel
from deskmate.models.encoders import EMBEDDER, ENTAILMENT, MULTILINGUAL_RERANKER, RERANKER, encoder_folder
from deskmate.settings import Settings


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    path: Path
    active: bool
    downloaded: bool


def inventory(settings: Settings) -> list[Entry]:
    chat = ChatModel.named(settings.model, settings.cache)
    others = sorted(path for path in settings.cache.glob("chat/*.gguf") if path != chat.path)
    encoders = {
        "embedder": settings.embedder,
        "reranker": RERANKER,
        "entailment": ENTAILMENT,
        "multilingual embedder": settings.multilingual_embedder,
        "multilingual reranker": MULTILINGUAL_RERANKER,
    }
    encoders |= {"intent": EMBEDDER} if settings.embedder != EMBEDDER else {}
    models = [
        ("chat", chat.name, chat.path, True),
        *(("chat", path.stem.replace("--", "/"), path, False) for path in others),
        *((kind, name, encoder_folder(name, settings.cache), True) for kind, name in encoders.items()),
    ]
    return [Entry(kind, name, path, active, path.exists()) for kind, name, path, active in models]
