"""Forks each `deskmate` command from a process that has done the imports and loaded the encoders, which take seconds.

A command is still a process of its own, with its own arguments, environment, folder, streams and exit status.
"""

import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from importlib import import_module
from pathlib import Path

import pytest

from deskmate.inference.encoders import EMBEDDER, Encoders
from deskmate.settings import Settings
from deskmate.text import language
from encoder_outputs import remember_outputs

COMMAND_SECONDS = 600
_STREAMS = ("stdin", "stdout", "stderr")


class CommandServer:
    def __init__(self, outputs_folder):
        load_encoders()  # Any download happens here, so that the server has no threads or connections when it forks.
        self._turn = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-m", "command_server", outputs_folder],
            cwd=Path(__file__).parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, words, typed, environment, folder):
        with self._turn, tempfile.TemporaryDirectory() as streams:
            stdin, stdout, stderr = (Path(streams, name) for name in _STREAMS)
            stdin.write_text(typed)
            print(json.dumps([words, environment, str(folder), streams]), file=self._process.stdin, flush=True)
            status = int(self._process.stdout.readline())
            return subprocess.CompletedProcess(words, status, stdout.read_text(), stderr.read_text())

    def close(self):
        self._process.communicate()


def load_encoders():
    encoders = Encoders(Settings().cache, None)
    for encoder in (encoders.embedder(EMBEDDER), encoders.reranker, encoders.entailment, encoders.extractor):
        encoder._load()


def serve(outputs_folder):
    """Reads a request from each line of standard input, and prints the command's exit status."""
    for module in ("deskmate.cli", "deskmate.app", "langchain_core.prompts.prompt"):
        import_module(module)
    load_encoders()
    language._identifier()
    gc.freeze()  # Otherwise each command's garbage collector would touch, and so copy, all that it inherits.
    for line in sys.stdin:
        if not (child := os.fork()):
            remember_outputs(pytest.MonkeyPatch(), outputs_folder)
            become_command(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def become_command(words, environment, folder, streams):
    signal.alarm(COMMAND_SECONDS)
    for number, name in enumerate(_STREAMS):
        with Path(streams, name).open("w" if number else "r") as file:
            os.dup2(file.fileno(), number)
    sys.stdin = os.fdopen(0)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(folder)
    sys.path[0], sys.argv[1:] = folder, words
    runpy.run_module("deskmate", run_name="__main__", alter_sys=True)
    sys.exit()


if __name__ == "__main__":
    serve(sys.argv[1])
