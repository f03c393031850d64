"""Turns the `model` setting into a GGUF file on disk."""

import asyncio
import hashlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from deskmate.errors import DeskmateError
from deskmate.inference.hub import cache_name

PRESETS = {
    "smollm3": "HuggingFaceTB/SmolLM3-3B",
    "smollm2": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "phi-3-mini": "microsoft/Phi-3-mini-4k-instruct-gguf/Phi-3-mini-4k-instruct-q4.gguf",
    "qwen3": "Qwen/Qwen3-4B-GGUF",
}
# Repositories with ready GGUFs of a preset's weights. The weights are converted only if none of them can be had.
READY_GGUFS = {
    "HuggingFaceTB/SmolLM3-3B": ["ggml-org/SmolLM3-3B-GGUF", "bartowski/HuggingFaceTB_SmolLM3-3B-GGUF"],
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": ["HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF"],
}
# The weights on which adapters are trained, for the presets that name a GGUF.
ORIGINAL_WEIGHTS = {PRESETS["phi-3-mini"]: "microsoft/Phi-3-mini-4k-instruct", PRESETS["qwen3"]: "Qwen/Qwen3-4B"}
# A smaller model is not asked for verdicts, and is not quantized to four bits, which would save little and cost much.
SMALL_MODEL_PARAMETERS = 10**9
HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>.+\.gguf)|:(?P<quantization>\w+))?")
SPLIT_SUFFIX = re.compile(r"-\d{5}-of-(?P<count>\d{5})(?=\.gguf$)")


@dataclass(frozen=True)
class ChatModel:
    name: str
    """The name that is recorded with each answer."""
    path: Path
    """Where the GGUF is, or will be."""
    source: str
    """A hub name, or a local path."""

    @classmethod
    def named(cls, setting: str, cache: Path) -> "ChatModel":
        local = Path(setting).expanduser().absolute()
        source = PRESETS.get(setting.lower(), setting)
        if source == setting and local.is_file():
            return cls(local.name, local, str(local))
        if source == setting and (local / "config.json").is_file():
            files = sorted((str(file), file.stat().st_mtime_ns) for file in local.glob("*.safetensors"))
            digest = hashlib.sha256(repr(files).encode()).hexdigest()[:12]
            return cls(local.name, cache / "chat" / f"{cache_name(local.name)}-{digest}.gguf", str(local))
        match = HUB_NAME.fullmatch(source)
        if not match or match["repository"].lower().endswith(".gguf"):
            raise DeskmateError(
                f"There is no model at {setting}. Set DESKMATE_MODEL to a GGUF file, "
                f"a hub name such as owner/repository, or one of {', '.join(PRESETS)}."
            )
        return cls(source, cache / "chat" / f"{cache_name(source).removesuffix('.gguf')}.gguf", source)

    async def fetch(self) -> Path:
        """Downloads, converts and quantizes the model if needed, in a subprocess so that the memory is freed after."""
        if not self.path.exists():
            builder = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "deskmate.inference.build", self.source, self.path),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
            )
            try:
                complaint, _ = await builder.communicate()
            finally:
                if builder.returncode is None:
                    builder.kill()
                    await builder.wait()
            if builder.returncode:
                raise DeskmateError(
                    complaint.decode().strip()
                    or f"Preparing {self.name} stopped early. Check the free memory and disk space, and try again."
                )
        # llama.cpp finds the other parts of a split model by the name and the folder of the first.
        is_split = self.path.is_symlink() and SPLIT_SUFFIX.search(self.path.readlink().name)
        return self.path.parent / self.path.readlink() if is_split else self.path
