"""Whether a chat client's own requests are told from students' questions, on wordings that were not fitted on."""

import argparse
import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from channel import MESSAGES, tally
from deskmate.answering.housekeeping import ClientRequest, housekeeping_in
from deskmate.inference.encoders import Encoders
from deskmate.settings import Settings
from harness import read_lines

# A lone question is never housekeeping, so each of the public ones is asked as a later turn.
OPENING = [("user", "When is the midterm?"), ("assistant", "It is on October 8.")]


async def main(options):
    encoders = Encoders(Settings().cache, ThreadPoolExecutor(1))
    written = read_lines(MESSAGES / f"housekeeping.{options.split}.jsonl")
    taken = [await housekeeping_in(ClientRequest(row["messages"]), encoders) for row in written]
    mistakes = [row for row, reply in zip(written, taken, strict=True) if bool(reply) == (row["label"] == "other")]
    report = {"written": tally([{"label": row["label"] != "other"} for row in written], True, taken)}
    for path in options.questions:
        requests = [ClientRequest([*OPENING, ("user", row["question"])]) for row in read_lines(path)]
        wrong = [request.last_text for request in requests if await housekeeping_in(request, encoders)]
        report[str(path)] = {"questions": len(requests), "taken": wrong}
    print(json.dumps(report | ({"mistakes": mistakes} if options.mistakes else {}), indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", type=Path, help="JSON lines with students' `question`s")
    parser.add_argument("--split", choices=["train", "val"], default="val")
    parser.add_argument("--mistakes", action="store_true", help="print the written requests that were misjudged")
    asyncio.run(main(parser.parse_args()))
