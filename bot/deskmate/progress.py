"""Progress bars for slow work in the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress, Task

_open_bars: list[Progress] = []


@contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields the function that moves the bar. It takes rich's `advance`, `completed`, `total` and `description`.

    The bar is drawn on standard error, and only if that is a terminal, so that logs and pipes stay clean.
    """
    console = Console(stderr=True, soft_wrap=True)
    is_hidden = not sys.stderr.isatty()
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=is_hidden) as progress:
        _open_bars.append(progress)
        try:
            yield partial(progress.update, progress.add_task(label, total=total))
        finally:
            _open_bars.remove(progress)


def current_task() -> Task | None:
    """What the newest open bar shows, even where it is not drawn. The console shows it for a training run."""
    return _open_bars[-1].tasks[0] if _open_bars else None
