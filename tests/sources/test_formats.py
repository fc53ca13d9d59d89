from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from sparkeval.errors import InputError
from sparkeval.sources import delta_tables
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.reading import read_source

TYPED = pa.table(
    {
        "a.b (c)": pa.array([0.5, None], pa.float32()),
        "price": [Decimal("1.10"), Decimal("2.25")],
        "day": [date(2020, 1, 2), None],
        "nested": [{"x": [1, 2]}, {"x": []}],
    }
)


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    sheet.append([])
    sheet.append([None, "Survey of 2020"])
    sheet.append([None, "code", "size", "n", "day", "ok", "label"])
    sheet.append([None, "007", 1.234, 1, date(2020, 4, 3), True, "yes"])
    sheet.append([None, "12", "n/a", 2, date(2020, 4, 5), False, "no"])
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_workbook_gives_its_table(read, workbook):
    columns, notes = read(workbook)
    days = [date(2020, 4, 3), date(2020, 4, 5)]
    expected = {"code": ["007", "12"], "size": [1.234, None], "n": [1, 2], "day": days, "ok": [True, False]}
    assert columns == expected | {"label": ["yes", "no"]}
    assert "'Data', and not 'Notes'" in notes and "Survey of 2020" in notes
    assert read(workbook, sheet="Data", skip=2, decimal=",")[0] == columns
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(workbook, sheet="dta")


def test_the_published_workbook_equals_what_openpyxl_reads(read, public_data):
    path = public_data / "studies" / "Raisin_Dataset.xlsx"
    assert read(path)[0] == pd.read_excel(path, engine="openpyxl").to_dict("list")


@pytest.mark.parametrize(("name", "write"), [("a [1].parquet", pq.write_table), ("a.orc", orc.write_table)])
def test_columnar_files_keep_their_types(read, tmp_path, name, write):
    write(TYPED, str(tmp_path / name))
    assert read(tmp_path / name)[0] == TYPED.to_pydict()


def test_orc_times_keep_their_zone(read, tmp_path):
    orc.write_table(pa.table({"at": [datetime(2020, 1, 2, tzinfo=UTC)]}), str(tmp_path / "a.orc"))
    assert read(tmp_path / "a.orc")[0] == {"at": [datetime(2020, 1, 2, tzinfo=UTC)]}


def test_times_that_pandas_wrote_are_read(read, tmp_path):
    pq.write_table(pa.table({"at": pa.array([1_500_000_000_123_456_000], pa.timestamp("ns"))}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet")[0] == {"at": [datetime(2017, 7, 14, 2, 40, 0, 123456, UTC)]}


def test_no_file_or_column_of_a_folder_is_passed_over(read, saved, tmp_path):
    pq.write_table(pa.table({"a": [1]}), saved("", "all/one.parquet"))
    pq.write_table(pa.table({"a": [2], "b": ["x"]}), saved("", "all/deeper/two.parquet"))
    columns = read(tmp_path / "all")[0]
    assert sorted(zip(columns["a"], columns["b"], strict=True)) == [(1, None), (2, "x")]
    pq.write_table(pa.table({"a": [1]}), saved("", "parts/k=v/one.parquet"))
    assert read(tmp_path / "parts")[0] == read(tmp_path / "parts" / "*" / "*.parquet")[0] == {"a": [1], "k": ["v"]}


@pytest.mark.parametrize("form", ["%s\n\n%s\n", "[\n %s,\n %s\n]"])
def test_json_lines_and_arrays(read, saved, form):
    contents = form % ('{"at": "2020-04-03T01:02:03Z", "code": "007", "p": 0.1}', '{"p": 1, "user": {"age": 3}}')
    assert read(saved(contents, "a.json"))[0] == {
        "at": [datetime(2020, 4, 3, 1, 2, 3, tzinfo=UTC), None],
        "code": ["007", None],
        "p": [0.1, 1.0],
        "user": [None, {"age": 3}],
    }


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.jsonl", '{"a": 1}{"a": 2}', "one JSON object"),
        ("a.jsonl", '{"a": 1}\n{"a": 2,}', "not valid JSON"),
        ("a.json", '[{"a": 1}]\n[{"a": 2}]', "several JSON arrays"),
        ("a.jsonl", "", "no rows"),
        ("a.parquet", "a,b", "is not parquet"),
        ("a.orc", "a,b", "is not orc"),
        ("a.xlsx", "a,b", "not a workbook"),
        ("a.csv.gz", "a,b", "Cannot read"),
        ("a.arff", "@relation a", "Save the table as CSV"),
        ("a.zip", "PK", "Unpack it"),
        ("_a.jsonl", '{"a": 1}', "Rename"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_refused(read, saved, name, contents, message):
    with pytest.raises(InputError, match=message):
        read(saved(contents, name))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("row.csv", {}, "Did you mean 'rows.csv'"),
        ("nowhere/rows.csv", {}, "no file or folder"),
        ("*.orc", {}, "no files that match"),
        (".", {}, "'.csv', '.parquet' files"),
        ("rows.csv", {"format": "delta"}, "not a Delta table"),
        ("other.parquet", {"delimiter": ";"}, "--delimiter does not apply"),
        ("https://example.com/rows.csv", {}, "Download the data"),
        ("", {}, "empty"),
        ("-", {}, "Save it to a file"),
        ("rows.csv", {"decimal": ","}, "decimal mark cannot be"),
        ("mistyped", {}, "no dataset or file 'mistyped'"),
    ],
)
def test_what_is_not_there_is_refused_without_spark(
    no_spark, saved, lake, tmp_path, monkeypatch, name, options, message
):
    saved("a\n1.5\n")
    saved("PAR1", "other.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(delta_tables, "_may_have_a_catalog", lambda: False)
    with pytest.raises(InputError, match=message):
        read_source(name, lake, options=ReadOptions(**options))


def test_where_keeps_the_rows_that_meet_it(spark, saved, lake):
    path = saved("my n,word\n1,a\n2,b\n3,c\n")
    found = read_source(path, lake, where="`my n` > 1 AND word <> 'c'")
    assert (found.rows, [tuple(row) for row in found.frame.collect()]) == (1, [(2, "b")])
    refusals = {"word >": "Syntax", "wrd = 'a'": "`word`", "word = 1": "cannot be cast", "\"word\" = 'a'": "backticks"}
    for where, message in refusals.items():
        with pytest.raises(InputError, match=message):
            read_source(path, lake, where=where)
