"""Messages and progress, on stderr, so that stdout holds a command's result alone."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from primschema._shared.text import printable, printable_lines

if TYPE_CHECKING:
    from rich.console import Console

_LOG_INTERVAL_SECONDS = 30

_spelling: ContextVar[Callable[[str], str]] = ContextVar("spelling", default=str)
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)


@cache
def _console() -> "Console":
    from rich.console import Console  # Not before it is needed, so that --help is quick.

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def hush() -> None:
    """Print nothing more from this process. Under torchrun, only the first rank speaks."""
    _console().quiet = True


@contextmanager
def respelling(spell: Callable[[str], str]) -> Iterator[None]:
    """Pass every message through `spell`. The commands use it to show keywords as flags."""
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)


@contextmanager
def saying_once() -> Iterator[None]:
    """Leave out a message that has already been printed within the block."""
    token = _said.set(set())
    try:
        yield
    finally:
        _said.reset(token)


def say(message: str) -> None:
    _print(message)


def warn(message: str) -> None:
    _print(f"warning: {message}", style="yellow")


def _print(message: str, style: str | None = None) -> None:
    if (said := _said.get()) is not None:
        if message in said:
            return
        said.add(message)
    _console().print(printable_lines(_spelling.get()(message)), style=style)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar; in a log file, it prints a line now and then."""
    if not _console().is_terminal:
        yield _logged_progress(label, total)
        return
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    # A partition can take minutes, and rich's default window of 30 s would then give no estimate.
    with bars.Progress(
        *columns, console=_console(), transient=True, speed_estimate_period=600
    ) as display:
        task = display.add_task(printable(label), total=total)
        yield lambda steps: display.advance(task, steps)


def _logged_progress(label: str, total: int) -> Callable[[int], None]:
    started = last_line = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, last_line
        done += steps
        now = time.monotonic()
        if now - last_line >= _LOG_INTERVAL_SECONDS and 0 < done < total:
            last_line = now
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            say(f"{label}: {done:,} of {total:,}, about {left} left")

    return advance
