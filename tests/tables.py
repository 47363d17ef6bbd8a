"""Made-up tables with known structure."""

import io
import sys

import numpy as np
import polars as pl

COMMAND = [sys.executable, "-m", "tabfill"]
QUICK = ["--set", "steps=30,members=1,extensions=0,optimise=off"]
# Each new shape of table takes seconds to compile a network's training.
LINEAR_SETTINGS = {"steps": 0, "members": 1}
LINEAR = ["--set", ",".join(f"{name}={value}" for name, value in LINEAR_SETTINGS.items())]


def homes(rows, seed=0):
    rng = np.random.default_rng(seed)
    town = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    area = (rng.normal(70, 15, rows) + 30 * town).clip(20).round(1)
    return pl.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "town": np.array(["Ashby", "Brill", "Côte"])[town],
            "area": area,
            "rooms": (area / 28 + rng.normal(0, 0.3, rows)).round().clip(1, 6).astype(int),
            "price": (area * 2100 + 40_000 * town + rng.normal(0, 9000, rows)).astype(int),
            "garden": np.where(area + rng.normal(0, 8, rows) > 90, "yes", "no"),
        }
    )


def punch(frame, rate=0.2, seed=0, skip=()):
    rng = np.random.default_rng(seed)
    return frame.with_columns(
        column.clone().scatter(np.flatnonzero(rng.random(len(column)) < rate), None)
        for column in frame
        if column.name not in skip
    )


def read(content, **options):
    return pl.read_csv(io.BytesIO(content), infer_schema_length=None, **options)


def fills(holed, filled, name):
    return filled[name].filter(holed[name].is_null())


def error(truth, holed, filled, name):
    """The fills' error as a share of the mean's or the mode's."""
    true, found = fills(holed, truth, name), fills(holed, filled, name)
    assert found.null_count() == 0
    if true.dtype.is_numeric():
        return float(np.sqrt(((found - true) ** 2).mean() / ((true - holed[name].mean()) ** 2).mean()))
    return (found != true).mean() / (true != holed[name].drop_nulls().mode()[0]).mean()


def readings(hours=400, stations=3, seed=0, start=0):
    """Hourly rows for some stations: slow waves, a daily cycle, a meter, a state that lasts, and a fixed height."""
    rng, steps = np.random.default_rng(seed), np.arange(start, start + hours)

    def wander(memory):
        return np.convolve(rng.normal(size=hours + 199), memory ** np.arange(200), "valid")

    weather, parts = wander(0.97), []
    for station in range(stations):
        heat = 10 + 3 * station + weather + 0.5 * wander(0.95) + 3 * np.sin(steps * np.pi / 12)
        columns = {
            "station": f"site-{seed}-{station}",
            "time": (steps * 3600 + 1_700_000_000 // 3600 * 3600).astype("datetime64[s]").astype("datetime64[ms]"),
            "heat": heat.round(2),
            "flow": (50 + 2 * wander(0.98)).round(2),
            "meter": (10 * start + np.cumsum(rng.gamma(2, 5, hours))).round(1),
            "state": np.array(["idle", "low", "high"])[np.cumsum(rng.random(hours) < 0.05) % 3],
            "height": 120 + 37 * station + seed,
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts)
