"""Cut a table of any size and order into windows of time and groups, by way of a temporary file.

Where a window begins depends only on the rows' keys, so its fills are the same however the table was ordered or cut.
"""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabfill.columns.base import Values
from tabfill.context.keys import Places, in_order
from tabfill.tables.batches import Flags

type Records = NDArray[Any]

BYTES_IN_MEMORY = 64 << 20
SHARDS = 256
"""The groups are dealt into so many shards, and a window takes as many as fit."""
CELLS_PER_WINDOW = 2_000_000
LEAST_STEPS = 8192
STEPS_PER_MARGIN = 6
HISTORY_START = -(2**62)
"""The rows of a history are numbered from here, and those of the table from 0."""


class Shelf:
    """Records filed under whole numbers, in memory while they are few."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self._file = tempfile.SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._count = threading.Lock(), 0
        self._pieces: dict[int, list[tuple[int, int]]] = {}

    def put(self, labels: NDArray[np.int64], records: Records) -> None:
        order = np.argsort(labels, kind="stable")
        found, starts, counts = (part.tolist() for part in np.unique(labels[order], True, return_counts=True))
        with self._lock:
            self._file.seek(self._count * self.dtype.itemsize)
            self._file.write(records.take(order).data)
            for label, start, count in zip(found, starts, counts, strict=True):
                self._pieces.setdefault(label, []).append((self._count + start, count))
            self._count += len(records)

    def sizes(self) -> dict[int, int]:
        return {label: sum(count for _, count in pieces) for label, pieces in sorted(self._pieces.items())}

    def take(self, labels: list[int]) -> Records:
        content = bytearray()
        with self._lock:
            for start, count in sorted(piece for label in labels for piece in self._pieces.get(label, ())):
                self._file.seek(start * self.dtype.itemsize)
                content += self._file.read(count * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype)


class Window(NamedTuple):
    """Rows in order of group and time, with a margin that informs the others and wants nothing."""

    label: int
    rows: NDArray[np.int64]
    places: Places
    values: Values
    wanted: Flags
    words: Values


class Windows:
    def __init__(self, columns: int, word_groups: int, margin: int, looks_ahead: bool) -> None:
        fields = [
            ("row", "i8"),
            ("group", "u8"),
            ("step", "f8"),
            ("values", "f8", (columns,)),
            ("wanted", "?", (columns,)),
            ("words", "f4", (word_groups,)),
        ]
        self._shelf = Shelf(np.dtype(fields))
        self._length = max(LEAST_STEPS, STEPS_PER_MARGIN * margin)
        self._shifts = (margin, -margin) if looks_ahead else (margin,)
        self._last_wanted: dict[int, int] = {}
        self._most_rows = CELLS_PER_WINDOW // max(columns, 8)

    def add(self, first_row: int, places: Places, values: Values, wanted: Flags, words: Values) -> None:
        """File some rows, whose times are in steps."""
        records = np.empty(len(values), self._shelf.dtype)
        parts = (first_row + np.arange(len(values)), *places, values, wanted, words)
        for name, part in zip(records.dtype.names or (), parts, strict=True):
            records[name] = part
        records = records[~np.isnan(places.times)]
        own, shards = self._block(records["step"]), (records["group"] >> np.uint64(56)).astype(np.int64)
        self._shelf.put(own * SHARDS + shards, records)
        holed = np.unique((own * SHARDS + shards)[records["wanted"].any(axis=1)]).tolist()
        self._last_wanted |= dict.fromkeys(holed, first_row)
        for shift in self._shifts:
            other = self._block(records["step"] + shift)
            self._shelf.put((other * SHARDS + shards)[other != own], records[other != own])

    def plan(self, first_row: int) -> Iterator[list[int]]:
        """The labels of each window with holes in a batch that starts at `first_row` or later."""
        return (labels for labels in self._cut() if any(self._last_wanted.get(at, -1) >= first_row for at in labels))

    def _cut(self) -> Iterator[list[int]]:
        labels, rows = list[int](), 0
        for label, size in self._shelf.sizes().items():
            if labels and (label // SHARDS != labels[0] // SHARDS or rows + size > self._most_rows):
                yield labels
                labels, rows = [], 0
            labels, rows = [*labels, label], rows + size
        if labels:
            yield labels

    def open(self, labels: list[int], first_row: int) -> Window:
        records = self._shelf.take(labels)
        records = records.take(in_order(Places(records["group"], records["step"]), records["values"]))
        records = _without_repeated_history(records)
        is_due = (self._block(records["step"]) == labels[0] // SHARDS) & (records["row"] >= first_row)
        places = Places(records["group"].copy(), records["step"].copy())
        wanted = records["wanted"] & is_due[:, None]
        values, words = np.asfortranarray(records["values"]), records["words"].astype(float)
        return Window(labels[0], records["row"].copy(), places, values, wanted, words)

    def _block(self, steps: Values) -> NDArray[np.int64]:
        # Half a block's offset keeps counts that start near zero, such as days from a first visit, in one.
        return np.floor(steps / self._length + 0.5).clip(-1e15, 1e15).astype(np.int64)


def _without_repeated_history(records: Records) -> Records:
    """Of ordered records. A history that overlaps the table would give each such time two rows."""
    is_history = records["row"] < 0
    if not is_history.any():
        return records
    is_new = (np.diff(records["group"]) != 0) | (np.diff(records["step"]) != 0)
    places = np.cumsum(np.append(0, is_new))
    return records[~(is_history & np.isin(places, places[~is_history]))]
