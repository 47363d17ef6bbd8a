"""How often the nightly recipe raises a false alarm on a real series, and how often it catches a fault.

Flags that this script does not know go to `tabfill fit`.
"""

import argparse
import io
import json
import tempfile
from collections import Counter
from contextlib import redirect_stderr
from pathlib import Path

import polars as pl
from common import print_table

from tabfill.cli.app import run

FEWEST_READINGS = 12  # A fault cannot show in a sensor that is off.


def read(path):
    """As text, so that the nights are spelled as the file is."""
    if path.suffix == ".parquet":
        return pl.read_parquet(path).cast(pl.String), ","
    separator = max(",;", key=path.read_text().partition("\n")[0].count)
    table = pl.read_csv(path, separator=separator, infer_schema=False)
    return table.select(column for column in table if column.null_count() < table.height), separator


def faults(night, arguments, separator):
    """Each fault strikes one sensor of one group, for the whole day."""
    name, mark = arguments.sensor, "," if separator == ";" else "."
    reading = pl.col(name).str.replace(",", ".").cast(pl.Float64)
    is_struck = reading.is_not_null() & ~pl.col(name).is_in(arguments.na)
    is_struck &= pl.col(arguments.by) == pl.col(arguments.by).first() if arguments.by else True
    changes = {
        "Fahrenheit": reading * 1.8 + 32,
        "times 1,000": reading * 1000,
        "over 1,000": reading / 1000,
        "stuck": reading.filter(is_struck).first(),
    }
    for fault, changed in changes.items() if night.filter(is_struck).height >= FEWEST_READINGS else ():
        spelled = changed.round(5).cast(pl.String).str.replace(".", mark, literal=True)
        yield fault, night.with_columns(pl.when(is_struck).then(spelled).otherwise(name).alias(name))


def alarms(night, separator, folder):
    night.write_csv(folder / "tonight.csv", separator=separator)
    recipe = "impute {0}/tonight.csv -m {0}/model -o {0}/clean.csv --fail-on drift --summary {0}/summary.json"
    with redirect_stderr(io.StringIO()) as errors:
        status = run([word.format(folder) for word in recipe.split()])
    assert status in (0, 3), errors.getvalue()
    return json.loads((folder / "summary.json").read_text())["drift"] if status else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--day", default="Date", help="the column whose first ten characters tell the day")
    parser.add_argument("--sensor", default="T", help="the column in degrees Celsius that the faults strike")
    parser.add_argument("--by", help="the column that names a panel's groups")
    parser.add_argument("--na", nargs="*", default=["-200"])
    parser.add_argument("--history", type=int, default=270, help="the days to fit on")
    parser.add_argument("--nights", type=int, default=60)
    arguments, fitting = parser.parse_known_args()
    table, separator = read(arguments.file)
    day = pl.col(arguments.day).str.head(10)
    days = table.select(day.drop_nulls().unique(maintain_order=True)).to_series().to_list()
    tried, raised = Counter(), Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.filter(day.is_in(days[: arguments.history])).write_csv(folder / "history.csv", separator=separator)
        fitting += [f"--na={marker}" for marker in arguments.na]
        assert run(["fit", f"{folder}/history.csv", "-o", f"{folder}/model", *fitting]) == 0
        for date in days[arguments.history :][: arguments.nights]:
            night = table.filter(day == date)
            found = alarms(night, separator, folder)
            tried["none"], raised["none"] = tried["none"] + 1, raised["none"] + bool(found)
            if found:
                print(date, "; ".join(entry["message"] for entry in found), flush=True)
            for fault, faulty in faults(night, arguments, separator):
                tried[fault] += 1
                raised[fault] += any(entry["column"] == arguments.sensor for entry in alarms(faulty, separator, folder))
    print_table(["fault", "nights", "alarms"], [(fault, tried[fault], raised[fault]) for fault in tried])


if __name__ == "__main__":
    main()
