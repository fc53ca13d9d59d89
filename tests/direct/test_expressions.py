"""Every expression that the workers evaluate gives what Spark gives, on values that are chosen to be awkward."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparkeval.direct import functions
from sparkeval.direct.files import files_of
from sparkeval.spark.plans import NeedsSpark, PlainScan, Term
from sparkeval.spark.settings import temporary_settings

DOUBLES = [0.0, -0.0, 0.1, 0.7, -2.5, 3.0, 1e300, float("nan"), float("inf"), float("-inf")]
MOMENTS = [datetime(*each, tzinfo=UTC) for each in [(1969, 12, 31, 23, 59), (2024, 3, 31, 0, 30), (2024, 12, 31, 23)]]
COLUMNS = {
    "x": pa.array(DOUBLES),
    "z": pa.array(DOUBLES),
    "f": pa.array([0.0, 0.1, 0.7, -2.5, float("nan")], pa.float32()),
    "real": pa.array([-2.5, -0.5, 0.0, 0.3, 7.0, 19.99]),
    "i": pa.array([-17, -1, 0, 1, 3, 10, 25, 99], pa.int32()),
    "tiny": pa.array([-3, 1, 7], pa.int8()),
    "big": pa.array([0, -5, 2**53 + 1, 2**62 + 1]),
    "b": pa.array([True, False]),
    "c": pa.array([True, False]),
    "t": pa.array(["", "a", "A", "ab", "b%", "é", "\uffff", "😀", "a "]),
    "ascii": pa.array(["Yes", "no", "N/A"]),
    "d": pa.array([Decimal(text) for text in ["0.1", "0.7", "-3", "0.000000001", "0.123456789012345678"]]),
    "day": pa.array([date(1950, 2, 28), date(2024, 2, 29), date(9999, 12, 31)]),
    "at": pa.array(MOMENTS),
    "clock": pa.array([each.replace(tzinfo=None) for each in MOMENTS]),
}
COMPARED = [("x", "z"), ("x", "0.1"), ("f", "0.7"), ("f", "x"), ("i", "2.5"), ("big", "x"), ("t", "'é'"), ("b", "c")]
COMPARED += [("d", "0.7"), ("d", "i"), ("day", "'2024-02-29'"), ("at", "'2024-03-31 00:30'"), ("t", "'\uffff'")]
EXPRESSIONS = [
    *(f"{left} {sign} {right}" for left, right in COMPARED for sign in ("=", "<=>", "<", "<=", ">", ">=", "!=")),
    *("b AND c", "b OR c", "NOT b", "x IS NULL", "t IS NOT NULL", "isnan(x)", "i BETWEEN 0 AND 10"),
    *("i IN (1, 3)", "i IN (1, NULL)", "x IN (double('NaN'), 0.0)", "t NOT IN ('a', 'é')", "i IN (tiny, 0)"),
    f"i IN {tuple(range(12))}",
    f"t NOT IN {tuple('abcdefghijklé')}",
    *("if(b, i, tiny)", "CASE WHEN x > 0 THEN 'up' WHEN b THEN t END", "CASE WHEN b THEN 1 ELSE 2 END"),
    *("coalesce(x, z, 1)", "x + z", "x - 1", "f * f", "i * tiny", "x / 3", "i % 7", "i % tiny", "-i", "-x", "abs(x)"),
    *("floor(i / 10)", "ceil(real)", "year(day)", "month(at)", "day(clock)", "lower(ascii)", "upper(ascii)"),
    *("t LIKE 'a%'", "t LIKE '%b'", "contains(t, '%')", "array(x, z)[1]", "array_max(array(x, z, f))"),
    *("array_position(array(x, z), f)", "array_position(array('a', 'é'), t)", "pair[0]", "array_max(pair)"),
    "cast(pair AS array<double>)[1]",
    *(f"cast({name} AS double)" for name in ("f", "i", "big", "b", "d")),
    *(f"cast({name} AS string)" for name in ("i", "big", "b", "day")),
    *("cast(x AS float)", "cast(big AS float)", "cast(real AS int)", "cast(b AS int)", "cast(at AS date)"),
]


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    random, path, size = np.random.default_rng(0), tmp_path_factory.mktemp("values") / "rows.parquet", 1_500
    columns = {
        name: values.take(pa.array(random.integers(len(values), size=size), mask=random.random(size) < 0.1))
        for name, values in COLUMNS.items()
    }
    pairs = pa.array([[float(a), None if b < 0.1 else b] for a, b in random.random((size, 2))], pa.list_(pa.float32()))
    pq.write_table(pa.table(columns | {"pair": pairs, "id": np.arange(size)}), path)
    return spark.read.parquet(str(path))


def test_every_expression_has_sparks_value(table, read):
    frame = table.selectExpr(*(f"{text} AS c{number}" for number, text in enumerate(EXPRESSIONS)))
    found, expected = pa.Table.from_batches(read(frame)), frame.toArrow()
    pairs = zip(EXPRESSIONS, found.columns, expected.columns, strict=True)
    assert [text for text, a, b in pairs if (a.type, repr(a.to_pylist())) != (b.type, repr(b.to_pylist()))] == []

    def operators(term):
        return {term.operator}.union(*map(operators, term.children))

    tried = set().union(*(operators(term) for step in PlainScan(frame).steps for term in step))
    assert set(functions.OPERATORS) - tried == set()


@pytest.mark.parametrize("seed", range(6))
def test_any_condition_keeps_sparks_rows(table, assert_same_rows, seed):
    first, second, third = np.random.default_rng(seed).choice(EXPRESSIONS[: 7 * len(COMPARED)], 3)
    frame = table.where(f"({first} OR NOT {second}) AND ({third} OR b)").select("id", "t")
    assert isinstance(PlainScan(frame).steps[0], Term)
    assert 0 < assert_same_rows(frame) < 1_500


def test_a_time_is_compared_in_the_sessions_zone_and_only_spark_finds_its_day_there(spark, table, assert_same_rows):
    with temporary_settings(spark, {"spark.sql.session.timeZone": "Asia/Kolkata"}):
        assert assert_same_rows(table.where("at > '2024-03-31 05:59' AND at < '2025-01-01 04:00'").select("id")) > 0
        with pytest.raises(NeedsSpark, match="casts timestamp"):
            files_of(table.selectExpr("to_date(at)"))


@pytest.mark.parametrize(
    "text",
    [
        "rand(1)",
        "string(x)",
        "d * 2",
        "round(x)",
        "t COLLATE UTF8_LCASE = 'a'",
        "t RLIKE 'a'",
        "pair = array(f)",
        "coalesce(at, TIMESTAMP '9999-12-31 23:59:59-05:00')",
    ],
)
def test_other_expressions_are_left_to_spark(table, text):
    with pytest.raises(NeedsSpark):
        files_of(table.selectExpr(text))


@pytest.mark.parametrize(
    "text",
    [
        "x / i",
        "big * big",
        "i % (i - 1)",
        "int(x)",
        "floor(x)",
        "lower(t)",
        "get(pair, 2)",
        "CAST(big AS decimal(38, 30))",
    ],
)
def test_values_on_which_arrow_may_differ_are_refused_when_they_are_met(table, read, text):
    files_of(table.selectExpr(text))
    with pytest.raises((NeedsSpark, pa.ArrowInvalid, KeyError)):
        read(table.selectExpr(text))
