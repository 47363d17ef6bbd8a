"""Hide known cells as the table's own holes lie, so that a model learns and is scored on gaps like the real ones."""

import numpy as np

from tabfill.model.layout import Indices, Mask
from tabfill.model.series.timeline import Times

HIDDEN_SHARE = 0.12
"""More would make the holes of a copy much denser than the table's own."""
TURNS, OTHER_KINDS_EVERY = 20, 4
"""A copy is cut into so many parts, and one in so many hides gaps of every kind."""
LEAST_PATTERN_SHARE = 0.002
LONGEST_RUN = 72
HELD_OUT_SHARE = 0.15
MOST_HELD_OUT = 8000
HELD_OUT_STRETCHES = 24
LATEST_SHARE = 0.3
LATEST_PART, FEW_GROUPS = 4, 12


def hide(holes: Mask, group_rows: int, number: int, rng: np.random.Generator) -> tuple[Mask, Mask]:
    """The known cells that one copy hides, and its rows whose gaps are like the table's own."""
    turns = np.arange(len(holes)) * TURNS // len(holes) + number
    is_like_table = (turns % OTHER_KINDS_EVERY > 0) & (holes.mean() >= LEAST_PATTERN_SHARE)
    hidden = np.where(is_like_table[:, None], like_the_table(holes, rng), of_every_kind(holes.shape, group_rows, rng))
    return hidden & ~holes, is_like_table


def like_the_table(holes: Mask, rng: np.random.Generator) -> Mask:
    """Some of the table's own gaps, moved to other rows. Rows that lack everything stay together."""
    starts = holes & ~np.pad(holes, ((1, 0), (0, 0)))[:-1]
    is_outage = holes.all(axis=1, keepdims=True)
    tickets = np.where(is_outage, rng.random((len(holes), 1)), rng.random(holes.shape, np.float32))
    firsts = np.maximum.accumulate(np.where(starts, np.arange(len(holes))[:, None], 0), axis=0)
    share = float(holes.mean())
    kept = holes & (np.take_along_axis(tickets, firsts, axis=0) * share * (1 - share) < HIDDEN_SHARE)
    hidden = np.zeros_like(holes)
    for _ in range(int(np.clip(HIDDEN_SHARE / (share + 1e-9), 1, 10))):
        hidden |= np.roll(kept, rng.integers(len(holes)), axis=0)
    return hidden


def of_every_kind(shape: tuple[int, ...], group_rows: int, rng: np.random.Generator) -> Mask:
    """Single cells, runs in one column and outages of all, since the next file's holes may be of any kind."""
    share, longest = HIDDEN_SHARE / 3, longest_run(group_rows)
    return (rng.random(shape) < share) | runs(shape, share, longest, rng) | runs((shape[0], 1), share, longest, rng)


def longest_run(group_rows: int) -> int:
    return int(np.clip(group_rows // 4, 2, LONGEST_RUN))


def runs(shape: tuple[int, ...], share: float, longest: int, rng: np.random.Generator) -> Mask:
    """Runs down each column, whose lengths are spread evenly on a logarithmic scale."""
    count = shape[0] + longest
    lengths = np.exp(rng.uniform(0, np.log(longest + 1), (count, shape[1]))).astype(int)
    starts = rng.random(lengths.shape) < -np.log1p(-share) / lengths.mean()
    rows = np.arange(count)[:, None]
    return (np.maximum.accumulate(np.where(starts, rows + lengths, 0), axis=0) > rows)[longest:]


def held_out(groups: Indices, times: Times, rng: np.random.Generator) -> tuple[Mask, Mask]:
    """Stretches of rows from all over, which no network learns from; and the latest rows, which are among them."""
    count = len(times)
    wanted, spacing = min(HELD_OUT_SHARE * count, MOST_HELD_OUT), count / HELD_OUT_STRETCHES
    latest = np.zeros(count, bool)
    # A panel gives the last stretch of a few groups, since the last row of each would be unlike its other holes.
    ends = np.searchsorted(groups, groups, "right") - np.arange(count)
    length = max(1, np.bincount(groups).max() // LATEST_PART) if np.ptp(times) else count
    latest[np.lexsort((-times, groups // FEW_GROUPS, ends > length))[: int(wanted * LATEST_SHARE)]] = True
    spread = (np.arange(count) + rng.random() * spacing) % spacing < (1 - LATEST_SHARE) * wanted / HELD_OUT_STRETCHES
    return spread | latest, latest
