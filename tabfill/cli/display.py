"""Messages, tables and the progress bar. Users' text is always shown as text."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


def printable(text: object) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def say(message: str) -> None:
    with suppress(OSError):
        if sys.stderr is not None:
            print(f"tabfill: {printable(message)}", file=sys.stderr, flush=True)


def say_all(messages: Iterable[str], quiet: bool) -> None:
    for message in () if quiet else messages:
        say(message)


def is_watched(quiet: bool) -> bool:
    return not quiet and os.isatty(2)


def json_text(document: object) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def print_json(document: object, to_stderr: bool = False) -> None:
    print(json_text(document), file=sys.stderr if to_stderr else sys.stdout)


def show_table(
    title: str,
    headings: Iterable[str],
    rows: Iterable[Iterable[object]],
    *,
    to_stderr: bool = False,
    footnotes: Iterable[str] = (),
    after_another: bool = False,
) -> None:
    """A heading that starts with > is aligned right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=to_stderr, highlight=False)
    if not console.is_terminal:
        console.width = 400
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(
            Text(printable(heading.removeprefix(">"))),
            justify="right" if heading.startswith(">") else "left",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console.print(Text(("\n" if after_another else "") + printable(title), style="bold"))
    console.print(table)
    for footnote in footnotes:
        console.print(Text(printable(footnote), style="dim"))


@contextmanager
def progress_bar(quiet: bool, until: str | None = None) -> Iterator[Callable[[str, float | None], None]]:
    """Gives a function to call with a stage and its share done, if that is known. The stage `until` ends the bar."""
    if not is_watched(quiet):
        yield lambda stage, share: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5
    ) as bar:
        current: dict[str, Any] = {}
        lock = threading.Lock()

        def advance(stage: str, share: float | None) -> None:
            with lock:
                if stage == until:
                    bar.stop()
                for other in current.keys() - {stage}:
                    bar.remove_task(current.pop(other))
                if stage not in current:
                    current[stage] = bar.add_task(stage, total=None)
                bar.update(current[stage], total=None if share is None else 1, completed=share or 0)

        yield advance
