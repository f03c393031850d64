"""The engine's process. It speaks JSON lines on standard input and output.

A request has an `id`, and one of `load`, `count`, `render` and `generate`. It is answered by any number of `piece`, and
then by `result` or `error`, each with that id. `cancel` ends one, and `hold` says whether a search wants the cores. An
empty reply says that the process is at work. A `generate` with `openings` writes nothing, and weighs those words.
"""

import json
import os
import queue
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from deskmate.errors import DeskmateError
from deskmate.inference.engine.context import EngineConfig
from deskmate.inference.engine.devices import processor_features
from deskmate.inference.engine.protocol import Generation
from deskmate.inference.engine.runner import ModelRunner
from deskmate.inference.engine.state_files import StateFiles

_NICENESS = 5  # A lower priority than search has, and a higher one than training.
_HELD_SECONDS = 3  # The longest pause for searches between two steps, so that they cannot stop all answers.
_IDLE_SECONDS = 30


class EngineWorker:
    _runner: ModelRunner

    def __init__(self) -> None:
        self._replies = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # Whatever native code prints must stay out of the replies.
        self._requests: queue.Queue[dict[str, Any]] = queue.Queue()
        self._writing, self._may_go_on = threading.Lock(), threading.Event()
        self._may_go_on.set()

    def run(self) -> None:
        os.nice(_NICENESS)
        threading.Thread(target=self._listen, daemon=True).start()
        self._take(self._requests.get())
        while hasattr(self, "_runner"):
            with suppress(queue.Empty):
                rest = self._runner.seconds_to_rest if self._runner.is_busy else _IDLE_SECONDS
                self._take(self._requests.get(timeout=rest))
                continue
            self._reply(*self._runner.step(), {})
            self._may_go_on.wait(_HELD_SECONDS)

    def _listen(self) -> None:
        """Reads the requests. Those that do not run the model are answered at once, and the others are queued."""
        try:
            for request in map(json.loads, sys.stdin):
                match request:
                    case {"count": messages}:
                        self._reply({"id": request["id"], "result": len(self._runner.vocabulary.prompt(messages))})
                    case {"render": messages}:
                        self._reply({"id": request["id"], "result": self._runner.vocabulary.text(messages)})
                    case {"hold": is_held}:
                        (self._may_go_on.clear if is_held else self._may_go_on.set)()
                    case _:
                        self._requests.put(request)
            if hasattr(self, "_runner") and self._runner.disk:
                self._runner.disk.flush()
        finally:
            os._exit(0)  # The parent is gone, and nobody is waiting for the rest.

    def _take(self, request: dict[str, Any]) -> None:
        try:
            match request:
                case {"load": options}:
                    folder, budget_mb, min_free_mb = request["states"]
                    files = StateFiles(Path(folder), budget_mb, min_free_mb) if budget_mb else None
                    self._runner = ModelRunner(Path(options.pop("path")), EngineConfig(**options), files)
                    shown = ("window", "layers", "gpu_layers", "gpus", "state_bytes", "parameters")
                    loaded = {name: getattr(self._runner.context, name) for name in shown}
                    self._reply({"id": request["id"], "result": loaded | {"features": processor_features()}})
                case {"generate": generation}:
                    self._runner.add(request["id"], Generation(**generation), request.get("openings", ()))
                case {"cancel": request_id}:
                    self._runner.cancel(request_id)
        except DeskmateError as error:
            self._reply({"id": request["id"], "error": str(error)})

    def _reply(self, *replies: dict[str, Any]) -> None:
        with self._writing:
            print(*map(json.dumps, replies), sep="\n", file=self._replies, flush=True)


if __name__ == "__main__":
    EngineWorker().run()
