"""Runs the job in a folder: `accelerate launch --module deskmate.learning.trainers FOLDER`."""

import os
import sys
import threading
from importlib import import_module
from pathlib import Path

from deskmate.learning.job_folder import JobFolder, Method

WITH_PARENT = "--with-parent"


def _exit_with_parent() -> None:
    while os.read(0, 1):
        pass
    os._exit(1)


def main(folder: str, *options: str) -> None:
    if WITH_PARENT in options:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # trl reports each trainer that is made. Read once, at import.
    from deskmate.learning.trainers.loop import TrainingLoop

    loop = TrainingLoop(JobFolder(Path(folder)))
    module = "preference" if loop.job.method in (Method.DPO, Method.KTO) else Method(loop.job.method)
    scores = import_module(f"deskmate.learning.trainers.{module}").train(loop)
    loop.accelerator.wait_for_everyone()
    if loop.accelerator.is_main_process:
        loop.folder.finish(scores)
    loop.accelerator.end_training()


if __name__ == "__main__":
    main(*sys.argv[1:])
