"""Seeded tables of scores, written once as Parquet."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import convert_to_deltalake

FOLDER = Path(tempfile.gettempdir()) / "sparkeval-benchmarks"
FILE_ROWS = 2_500_000


def scores(random, y):
    return 1 / (1 + np.exp(0.8 - 1.3 * y - random.normal(size=len(y))))


def plain(random, rows, prevalence=0.3):
    y = (random.random(rows) < prevalence).astype(np.int32)
    return {"y": y, "s": scores(random, y)}


def mixed(random, rows):
    columns = plain(random, rows)
    return columns | {
        "other": scores(random, columns["y"]),
        "tied": columns["s"].round(3),
        "w": random.uniform(0.5, 2, rows),
        "thousand": random.integers(0, 1_000, rows, np.int32),
        "many": random.integers(0, 100_000, rows, np.int32),
    }


def skewed(random, rows):
    slices = np.where(random.random(rows) < 0.99, 0, random.integers(1, 100, rows)).astype(np.int32)
    return plain(random, rows) | {"constant": np.full(rows, 0.5), "skewed": slices}


def grouped(random, rows):
    """Customers of unequal sizes, each spread over all files. There are 2M of them in 20M rows."""
    customer = np.where(
        random.random(rows) < 0.8, random.integers(2_000_000, size=rows), random.integers(50_000, size=rows)
    )
    return plain(random, rows) | {
        "customer": customer,
        "name": pc.binary_join_element_wise("C-", pa.array(customer).cast(pa.string()), ""),
    }


def weak_spot(random, rows):
    """The table of `customers` with a score, which is reversed where three of its 20 features meet a condition."""
    columns = customers(random, rows)
    planted = (columns["plan"] == "plan 3") & (columns["x0"] >= 0.5) & (columns["x7"] < 0)
    del columns["id"]
    return columns | {"s": scores(random, columns["y"] ^ planted)}


def models(random, rows):
    y = plain(random, rows)["y"]
    return {"y": y} | {f"s{n}": scores(random, y) for n in range(8)}


def classes(random, rows):
    y = random.integers(0, 10, rows, np.int32)
    odds = np.exp(random.normal(size=(rows, 10)) + 1.5 * np.eye(10)[y])
    return {"y": y} | {f"p{n}": column for n, column in enumerate((odds / odds.sum(axis=1, keepdims=True)).T)}


def ordered(random, rows):
    columns = plain(random, rows)
    order = columns["s"].argsort()
    return {name: values[order] for name, values in columns.items()}


def rare(random, rows):
    return plain(random, rows, 0.001)


def wide(random, rows):
    return plain(random, rows) | {f"x{n}": random.integers(0, 9, rows, np.int8) for n in range(500)}


def customers(random, rows):
    """18 numbers and two categories, with interactions among them."""
    x = random.normal(size=(rows, 18))
    plan, region = random.integers(0, 8, rows), random.integers(0, 40, rows)
    by_plan, by_region = (np.random.default_rng(size).normal(0, 0.6, size) for size in (8, 40))
    signal = 0.8 * x[:, 0] - 0.6 * x[:, 1] + x[:, 2] * x[:, 3] + np.sin(2 * x[:, 4]) + 0.5 * (np.abs(x[:, 5]) - 0.8)
    signal += by_region[region] + by_plan[plan] * (1 + x[:, 6]) + 0.15 * x[:, 7:12].sum(axis=1)
    columns = {"y": (signal + random.logistic(size=rows) > 0.7).astype(np.int32)}
    columns |= {"plan": np.char.add("plan ", plan.astype(str)), "region": np.char.add("region ", region.astype(str))}
    columns["id"] = random.integers(0, 1 << 62, rows)
    return columns | {f"x{n}": column for n, column in enumerate(x.T)}


def many_columns(random, rows):
    x = random.normal(size=(5_000, rows)).astype(np.float32)
    y = (x[:10].sum(axis=0) + random.logistic(size=rows) > 0).astype(np.int32)
    return {"y": y} | {f"x{n}": column for n, column in enumerate(x)}


def one_array(random, rows):
    """The same numbers as `many_columns`."""
    columns = many_columns(random, rows)
    y, values = columns.pop("y"), np.column_stack(list(columns.values())).ravel()
    return {"y": y, "x": pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * len(columns), values)}


def table(shape, rows, file_rows=FILE_ROWS):
    """The folder of `rows` rows that `shape` makes."""
    folder = FOLDER / f"{shape.__name__}-{rows}-{file_rows}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for part, start in enumerate(range(0, rows, file_rows)):
            columns = shape(np.random.default_rng(part), min(file_rows, rows - start))
            pq.write_table(pa.table(columns), folder / f"part-{part:05}.parquet")
        (folder / "_SUCCESS").touch()
    return str(folder)


def as_delta(folder):
    """A Delta table of the same files."""
    table = Path(f"{folder}-delta")
    if not (table / "_delta_log").exists():
        shutil.copytree(folder, table, dirs_exist_ok=True)
        convert_to_deltalake(table)
    return str(table)
