"""The models that the settings name, and those that lie in the cache."""

from dataclasses import dataclass
from pathlib import Path

from deskmate.inference.chat_model import ChatModel
from deskmate.inference.encoders import (
    EMBEDDER,
    ENTAILMENT,
    EXTRACTOR,
    MULTILINGUAL_RERANKER,
    PARAPHRASE,
    RERANKER,
    encoder_folder,
)
from deskmate.settings import Settings


@dataclass(frozen=True)
class PretrainedModel:
    kind: str
    name: str
    path: Path
    active: bool
    downloaded: bool


def inventory(settings: Settings) -> list[PretrainedModel]:
    chat = [] if settings.engine_url else [ChatModel.named(settings.model, settings.cache)]
    others = sorted(set(settings.cache.glob("chat/*.gguf")) - {model.path for model in chat})
    encoders = {
        "embedder": settings.embedder,
        "reranker": RERANKER,
        "entailment": ENTAILMENT,
        "extractor": EXTRACTOR,
        "paraphrase": PARAPHRASE,
        "multilingual embedder": settings.multilingual_embedder,
        "multilingual reranker": MULTILINGUAL_RERANKER,
    }
    encoders |= {"intent": EMBEDDER} if settings.embedder != EMBEDDER else {}
    models = [
        *(("chat", model.name, model.path, True) for model in chat),
        *(("chat", path.stem.replace("--", "/"), path, False) for path in others),
        *((kind, name, encoder_folder(name, settings.cache), True) for kind, name in encoders.items()),
    ]
    return [PretrainedModel(kind, name, path, active, path.exists()) for kind, name, path, active in models]
