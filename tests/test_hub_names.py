"""Fetching chat models by name, from a local stand-in for the Hugging Face hub."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from deskmate.errors import DeskmateError
from deskmate.inference.build import choose_gguf
from deskmate.inference.chat_model import READY_GGUFS, ChatModel
from engines import Watched, asking
from tiny_models import chain_model

COMMIT = "c" * 40
SAYS_HI = {"\n": "H", "H": "i"}
SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"


class HubHandler(BaseHTTPRequestHandler):
    """Serves the folders under `root` as repositories, and refuses all others as a restricted mirror does."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path).removeprefix("/api/models").strip("/").split("/")
        folder, headers = self.server.root.joinpath(*path[:2]), {"X-Repo-Commit": COMMIT}
        files = {str(file.relative_to(folder)): file for file in folder.rglob("*") if file.is_file()}
        status, name = 200, "/".join(path[4:])
        if not files:
            status, body = 403, b""
        elif path[2:3] == ["tree"]:
            rows = [{"type": "file", "path": n, "size": self.size(f), "oid": COMMIT} for n, f in files.items()]
            body = json.dumps(rows).encode()
        elif path[2:3] != ["resolve"]:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "/".join(path[:2]), "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = files[name].read_bytes()
            headers["ETag"] = hashlib.sha256(body).hexdigest()
            if self.command == "HEAD":
                headers["X-Linked-Size"] = self.size(files[name])
            elif "Range" not in self.headers:
                self.server.downloaded.append(name)
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def size(self, file):
        return 8 * 10**12 if "huge" in file.name else file.stat().st_size


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.root, server.downloaded = tmp_path / "hub", []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def publish(hub, repository, family=None):
    """Returns the repository's folder. With a family, it holds that family's config, and a stand-in for weights."""
    (folder := hub.root / repository).mkdir(parents=True)
    if family:
        steps = {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]}
        (folder / "config.json").write_text(json.dumps({"model_type": family}))
        (folder / "tokenizer.json").write_text(json.dumps({"pre_tokenizer": steps}))
        (folder / "model.safetensors").write_text("gigabytes")
    return folder


def test_a_hub_name_picks_one_gguf():
    halves = ["F16/m-F16-00001-of-00002.gguf", "F16/m-F16-00002-of-00002.gguf"]
    files = ["README.md", "m-Q4_K_M.gguf", "m.q8_0.gguf", "mmproj-Q8_0.gguf", "m-BF16.gguf", *reversed(halves)]
    files += ["m.q8_0-00001-of-00002.gguf", "m.q8_0-00002-of-00002.gguf", "m-Q6_K-00001-of-00002.gguf"]
    assert choose_gguf(files, None) == ["m-Q4_K_M.gguf"]
    assert choose_gguf(files, "Q8_0") == choose_gguf(files, "m.q8_0.gguf") == ["m.q8_0.gguf"]
    assert choose_gguf(files, "F16") == choose_gguf(files, halves[1]) == halves
    assert choose_gguf(["only.gguf"], None) == ["only.gguf"]
    assert choose_gguf(["m-f16.gguf", "m-q8_0.gguf"], None) == ["m-q8_0.gguf"]
    assert choose_gguf(files, "Q6_K") == choose_gguf(["1b-Q4_K_M.gguf", "7b-Q4_K_M.gguf"], None) == []


@pytest.mark.slow
async def test_a_split_gguf_beside_the_weights_is_taken_and_runs(hub, tmp_path):
    (folder := publish(hub, "lab/model", "qwen3") / "Q4_K_M").mkdir()
    chain_model(folder / "m-Q4_K_M.gguf", SAYS_HI, parts=2)
    model = ChatModel.named("lab/model", tmp_path / "cache")
    assert Watched(await model.fetch()).run(asking("Well?")) == ["Hi"]
    assert sorted(hub.downloaded) == [f"Q4_K_M/m-Q4_K_M-0000{part}-of-00002.gguf" for part in (1, 2)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "file", "options", "complaint"),
    [
        ("qwen3", None, {}, "Only Llama-family weights.*GGUF build"),
        ("llama", None, {}, "kind of tokenizer"),
        (None, "m.gguf", {"architecture": "tomorrow"}, "not downloaded.*unknown model architecture: 'tomorrow'"),
        (None, "m.gguf", {"causal_attention": False}, "does not write text"),
        (None, "huge.gguf", {}, r"needs 8,000\.0 GB.*HF_HOME"),
    ],
)
async def test_a_model_that_cannot_be_used_is_refused_before_its_download(
    hub, tmp_path, family, file, options, complaint
):
    folder = publish(hub, "lab/model", family)
    if file:
        chain_model(folder / file, SAYS_HI, **options)
    with pytest.raises(DeskmateError, match=complaint):
        await ChatModel.named("lab/model", tmp_path / "cache").fetch()
    assert set(hub.downloaded) <= {"config.json", "tokenizer.json"}


@pytest.mark.slow
async def test_a_preset_takes_a_ready_gguf_under_its_usual_name(hub, tmp_path):
    publish(hub, SMOLLM3, "smollm3")
    first, second = (publish(hub, repository) for repository in READY_GGUFS[SMOLLM3])
    chain_model(first / "m-Q2_K.gguf", {})
    model = ChatModel.named("smollm3", tmp_path / "cache")
    chain_model(second / (file := "m-Q4_K_M.gguf"), SAYS_HI)
    assert Watched(await model.fetch()).run(asking("Well?")) == ["Hi"]
    assert hub.downloaded == [file]


@pytest.mark.slow
async def test_a_preset_turns_to_the_weights_where_no_ready_gguf_is_served(hub, tmp_path):
    publish(hub, SMOLLM3, "smollm3")
    with pytest.raises(DeskmateError):  # The stand-in's weights are not real. test_models.py converts real ones.
        await ChatModel.named("smollm3", tmp_path / "cache").fetch()
    assert "model.safetensors" in hub.downloaded


async def test_a_model_that_was_converted_earlier_stays_in_use(hub, tmp_path):
    chain_model(publish(hub, READY_GGUFS[SMOLLM3][0]) / "m-Q4_K_M.gguf", {})
    (converted := tmp_path / "chat/HuggingFaceTB--SmolLM3-3B.gguf").parent.mkdir()
    converted.write_text("converted")
    model = ChatModel.named("smollm3", tmp_path)
    assert (model.name, await model.fetch(), hub.downloaded) == (SMOLLM3, converted, [])


@pytest.mark.slow
def test_training_fetches_a_presets_weights_and_refuses_another_family_before_the_download(hub):
    publish(hub, "lab/model", "gemma3")
    publish(hub, "Qwen/Qwen3-4B", "qwen3")
    chain_model(publish(hub, "lab/ready") / "m.gguf", {})
    # The hub's client reads its address when it is imported, so this needs a process of its own.
    program = """
from deskmate.errors import DeskmateError
from deskmate.inference.base_weights import base_weights
from deskmate.settings import Settings
for model in ("lab/model", "lab/ready", "qwen3"):
    try:
        print(base_weights(Settings(model=model)))
    except DeskmateError as error:
        print(error)
"""
    other, ready, preset = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert "but this one is gemma3" in other
    assert "Set learning.weights" in ready
    assert "Qwen--Qwen3-4B" in preset
    assert hub.downloaded.count("model.safetensors") == 1
