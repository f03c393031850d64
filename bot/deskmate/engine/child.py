"""The engine's process. It speaks JSON lines on standard input and output.

Requests are `{"load": …}`, `{"count": …}`, `{"render": …}` and `{"generate": …}`, one at a time. Each is answered by
any number of `{"piece": …}` and then `{"result": …}` or `{"error": …}`. `{"stop": true}` cuts a generation
short.
"""

import json
import os
import queue
import sys
import threading
from pathlib import Path
from typing import Any

from deskmate.engine.protocol import Generation
from deskmate.engine.runner import Runner
from deskmate.errors import DeskmateError


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever native code prints must stay out of the replies.
    requests: queue.Queue[dict[str, Any]] = queue.Queue()

    def listen() -> None:
        try:
            for line in sys.stdin:
                requests.put(json.loads(line))
        finally:
            os._exit(0)  # The parent is gone, and nobody is waiting for the rest.

    def reply(**message: object) -> None:
        print(json.dumps(message), file=replies, flush=True)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            match requests.get():
                case {"load": options}:
                    runner = Runner(Path(options.pop("path")), **options)
                    reply(result=runner.context_tokens)
                case {"count": messages}:
                    reply(result=len(runner.vocabulary.prompt(messages)))
                case {"render": messages}:
                    reply(result=runner.vocabulary.text(messages))
                case {"generate": generation}:
                    for piece in runner.generate(Generation(**generation)):
                        reply(piece=piece)
                        if not requests.empty():
                            break
                    reply(result=None)
        except DeskmateError as error:
            reply(error=str(error))


if __name__ == "__main__":
    main()
