"""Messages, tables and the progress bar. Users' text is always shown as text."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

lazy from rich import box, progress
lazy from rich.console import Console, JustifyMethod
lazy from rich.table import Table
lazy from rich.text import Text

TRAINING_SHARE = 0.85
"""Of what is left of the bar. Filling follows, and perhaps more training."""
MOST_WRAPPED_LINES = 300  # Rich takes a millisecond to wrap each line, so a longer table is only padded.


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
    console = Console(stderr=to_stderr, highlight=False)
    if not console.is_terminal:
        console.width = 400
    console.print(Text(("\n" if after_another else "") + printable(title), style="bold"))
    headings, lines = list(map(printable, headings)), [list(map(printable, row)) for row in rows]
    if len(lines) > MOST_WRAPPED_LINES:
        console.out("\n".join(_padded(headings, lines)))
    else:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in headings:
            justify: JustifyMethod = "right" if heading.startswith(">") else "left"
            table.add_column(Text(heading.removeprefix(">")), justify=justify, overflow="fold")
        for line in lines:
            table.add_row(*map(Text, line))
        console.print(table)
    for footnote in footnotes:
        console.print(Text(printable(footnote), style="dim"))


def _padded(headings: list[str], lines: list[list[str]]) -> Iterator[str]:
    lines = [[heading.removeprefix(">") for heading in headings], *lines]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    pads = [str.rjust if heading.startswith(">") else str.ljust for heading in headings]
    for line in lines:
        yield "   ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()


@dataclass
class OverallShare:
    """One share for a whole command, which never falls.

    Work that was not foreseen, such as another stage or another round of training, gets a part of what is left.
    """

    done: float = 0.0
    _stage: str = ""
    _share: float = 0.0
    _end: float = 1.0
    """Where the bar will be when the work now planned is done."""

    def advance(self, stage: str, share: float | None) -> float:
        if share is None:
            return self.done
        share = min(share, 1)
        if stage != self._stage or share < self._share:
            self._stage, self._share = stage, share if stage == self._stage else 0
            self._end = self.done + (1 - self.done) * (TRAINING_SHARE if stage == "Training" else 1)
        if share > self._share:
            self.done += (self._end - self.done) * (share - self._share) / (1 - self._share)
            self._share = share
        return self.done


@contextmanager
def progress_bar(quiet: bool, until: str | None = None) -> Iterator[Callable[[str, float | None], None]]:
    """Gives a function to call with a stage and its share done, if that is known. The stage `until` ends the bar."""
    if not is_watched(quiet):
        yield lambda stage, share: None
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5
    ) as bar:
        task, overall, lock = bar.add_task("", total=None), OverallShare(), threading.Lock()

        def advance(stage: str, share: float | None) -> None:
            with lock:
                if stage == until:
                    bar.stop()
                done = overall.advance(stage, share)
                bar.update(task, description=stage, total=1 if done else None, completed=done)

        yield advance
