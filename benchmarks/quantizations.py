"""How fast this processor reads and writes under each quantization and batch size, in processor time on one thread.

It runs only the model's first layers, and scales the time up to all of them. Their weights are quantized again from the
served file, which makes them worse and no slower. So quality is compared on whole models, with `--models`.
"""

import argparse
import asyncio
import ctypes
import json
import statistics
import tempfile
import time
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from scipy.special import log_softmax

from deskmate.inference.chat_model import ChatModel
from deskmate.inference.engine.context import EngineConfig, LlamaContext
from deskmate.inference.engine.prefix_cache import Cut
from deskmate.inference.engine.scheduler import BatchEntry
from deskmate.inference.engine.vocabulary import Vocabulary
from deskmate.settings import Settings
from stock import pdf_pages

LAYERS, ROUNDS = 4, 3
SYLLABI, PREDICTED = 4, 192  # The tokens from the middle of each syllabus on which models are compared.
FIXED, READ, WRITTEN = 512, 384, 24  # Tokens, as in a usual answer.
TRIED = [("Q4_0", 128), ("IQ4_NL", 128), ("Q4_K_M", 128), ("Q8_0", 128), ("Q4_0", 32), ("Q4_0", 384)]


def write_first_layers(source, target):
    """Returns how many layers the whole model has."""
    reader = gguf.GGUFReader(source)
    architecture = reader.fields["general.architecture"].contents()
    writer, count = gguf.GGUFWriter(target, architecture), reader.fields[f"{architecture}.block_count"]
    for field in reader.fields.values():
        if not field.name.startswith(("GGUF.", "general.architecture")):
            value = LAYERS if field is count else field.contents()
            writer.add_key_value(field.name, value, field.types[0], field.types[-1] if field.types[1:] else None)
    for tensor in reader.tensors:
        if not tensor.name.startswith("blk.") or int(tensor.name.split(".")[1]) < LAYERS:
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return count.contents()


def quantized(source, name):
    options, target = llama_cpp.llama_model_quantize_default_params(), source.with_stem(name)
    options.ftype, options.allow_requantize = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name}"), True
    if not target.exists() and llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(options)):
        raise SystemExit(f"Quantizing to {name} failed.")
    return target


def seconds_for(context, start, tokens, batch):
    """Without the output layer, whose cost would be scaled up too."""
    began = time.process_time()
    for position in range(start, start + tokens, batch):
        context.decode([BatchEntry(None, 0, position, range(position, position + batch), 0)])
    return time.process_time() - began


def compare_speed(folder):
    settings, first_layers = Settings(), folder / "first.gguf"
    scale = (
        write_first_layers(asyncio.run(ChatModel.named(settings.model, settings.cache).fetch()), first_layers) / LAYERS
    )
    contexts = {
        (name, batch): LlamaContext(quantized(first_layers, name), EngineConfig(1024, 0, 1, 1, 0, batch))
        for name, batch in TRIED
    }
    rounds = {key: [] for key in contexts}
    for (_, batch), context in contexts.items():
        seconds_for(context, 0, FIXED, min(batch, 128))
    for _ in range(ROUNDS):
        for key, context in contexts.items():
            rounds[key].append(
                (seconds_for(context, FIXED, READ, key[1]), seconds_for(context, FIXED + READ, WRITTEN, 1))
            )
            context.change([Cut(0, FIXED)])
    for (name, batch), times in rounds.items():
        reading, writing = (statistics.median(seconds) * scale for seconds in zip(*times, strict=True))
        speeds = {"read_a_second": round(READ / reading, 1), "written_a_second": round(WRITTEN / writing, 1)}
        print(json.dumps({"quantization": name, "batch": batch, **speeds}))


def predictions(model, texts):
    """For each token of the texts, the log of the model's chance for every token that could follow."""
    path = asyncio.run(ChatModel.named(model, Settings().cache).fetch())
    context, rows = LlamaContext(path, EngineConfig(1024, 0, Settings().threads, 1, 0, PREDICTED)), []
    vocabulary = Vocabulary(context.model)
    for text in texts:
        tokens = vocabulary.tokens(text, is_plain=True)[:PREDICTED]
        context.decode([BatchEntry(None, 0, 0, tokens, len(tokens))])
        rows += [log_softmax(np.ctypeslib.as_array(context.logits(n), (vocabulary.size,))) for n in range(len(tokens))]
        context.change([Cut(0, 0)])
    llama_cpp.llama_free(context.pointer)
    llama_cpp.llama_model_free(context.model)
    return np.array(rows)


def compare_quality(models, folder):
    wholes = ["\n".join(pdf_pages(path)) for path in sorted(folder.glob("*.pdf"))[:SYLLABI]]
    texts = [text[len(text) // 2 :] for text in wholes]
    reference = predictions(models[0], texts)
    for model in models[1:]:
        own = predictions(model, texts)
        divergence = (np.exp(reference) * (reference - own)).sum(1)
        figures = {"mean_kl": divergence.mean(), "its_error": divergence.std() / len(own) ** 0.5}
        figures["same_favourite"] = (own.argmax(1) == reference.argmax(1)).mean()
        print(json.dumps({"model": model, **{name: round(float(x), 3) for name, x in figures.items()}}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", help="each as DESKMATE_MODEL takes it; the first is the reference")
    parser.add_argument("--syllabi", type=Path, help="the folder of PDFs on which they are compared")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare_quality(options.models, options.syllabi) if options.models else compare_speed(Path(scratch))
