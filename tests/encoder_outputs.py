"""Runs each encoder once for each text in a test run, since hundreds of tests add and search the same documents."""

import diskcache

from deskmate.inference.encoders import Encoder


def remember_outputs(monkeypatch, folder):
    """An encoder's output depends on its file and the text alone. All processes of a run share the folder."""
    outputs, run = diskcache.Cache(folder, sqlite_synchronous=0), Encoder._run

    def run_once(encoder, text):
        model = encoder.folder / "model.onnx"
        key = repr((model, model.stat().st_mtime_ns, text)).encode()
        if (output := outputs.get(key)) is None:
            output = outputs[key] = run(encoder, text)
        return output

    monkeypatch.setattr(Encoder, "_run", run_once)
