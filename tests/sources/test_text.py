import csv
import gzip
import io
import random
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from sparkeval.errors import InputError
from sparkeval.sources.options import ReadOptions
from sparkeval.sources.reading import read_source
from sparkeval.sources.text import header, reading
from sparkeval.spark.settings import temporary_settings

CLEAN = "id,côté (m),label\n1,0.25,yes\n2,1250.5,no\n3,,yes\n"
TABLE = {"id": [1, 2, 3], "côté (m)": [0.25, 1250.5, None], "label": ["yes", "no", "yes"]}
SAME_TABLE = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "quoted thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "title": "Report for May, 2020\n\n" + CLEAN,
    "export details": "Exported:,2020-05-31\nRows:,3\n" + CLEAN,
    "separator line": "sep=|\n" + CLEAN.replace(",", "|"),
    "empty rows": CLEAN.replace("\n2", "\n\n,,\n2") + ",,\n\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing comma in the header": CLEAN.replace("label", "label,"),
    "spaces and quotes": CLEAN.replace("yes", '"yes"').replace(",", ", "),
    "joined files": CLEAN.replace("\n3", "\nid,côté (m),label\n3"),
    "word for missing": CLEAN.replace(",,", ",NA,"),
}


def column_of(cells):
    return "n,value\n" + "".join(f'{number},"{cell}"\n' for number, cell in enumerate(cells))


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_as_it_was_saved_gives_the_clean_table(read, saved, form):
    assert read(saved(SAME_TABLE[form]))[0] == TABLE


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["007", "12"], {}, ["007", "12"]),
        (["12345678901234567890", "1"], {}, ["12345678901234567890", "1"]),
        (["9007199254740993", "-1"], {}, [9007199254740993, -1]),
        (["12e345", "7"], {}, ["12e345", "7"]),
        (["1e308", "5e-324"], {}, [1e308, 5e-324]),
        (["$5%", "$6"], {}, ["$5%", "$6"]),
        (["TRUE", "false"], {}, [True, False]),
        (["1e-3", "-inf", ".5", "#DIV/0!"], {}, [0.001, -np.inf, 0.5, None]),
        (["12.5%", "100 %"], {}, [0.125, 1.0]),
        (["$1,200.50", "($3.25)", "4.00-", "\u22121.5"], {}, [1200.5, -3.25, -4.0, -1.5]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["\uff0d\uff11\uff0e\uff15", "\uff12", "3"], {}, [-1.5, 2.0, 3.0]),
        (["\uff12\uff10\uff12\uff16\uff0f\uff11\uff0f\uff13\uff11"], {}, [date(2026, 1, 31)]),
        (["50\uff05"], {}, [0.5]),
        (["a\uff11", "b1"], {}, ["a\uff11", "b1"]),
        (["1,234", "5"], {"decimal": ","}, [1.234, 5.0]),
        (["None", "Some", "N/A", "NA"], {}, ["None", "Some", None, None]),
        (["NA", "EU"], {}, ["NA", "EU"]),
        (["-999", "3", "4"], {"missing": ["-999"]}, [None, 3, 4]),
        (["1", "N/A"], {"text": ["value"]}, ["1", "N/A"]),
        (["1.2.10", "192.168.100.200"], {}, ["1.2.10", "192.168.100.200"]),
        (["03/04/2020", "31/12/2020"], {}, [date(2020, 4, 3), date(2020, 12, 31)]),
        (["3/4/2020", "12/31/2020"], {}, [date(2020, 3, 4), date(2020, 12, 31)]),
        (["03.04.2020", "5 Jan 2021", "9999-12-31"], {}, [date(2020, 4, 3), date(2021, 1, 5), date(9999, 12, 31)]),
        (["03/04/2020"], {"date_format": "%m/%d/%Y"}, [date(2020, 3, 4)]),
        (["20200403", ""], {"date_format": "%Y%m%d"}, [date(2020, 4, 3), None]),
        (["2020-02-30", "2020-02-28"], {}, ["2020-02-30", "2020-02-28"]),
        (
            ["2020-04-03T01:02:03.25+05:30", "12/31/2020 12:15 AM", "2020-04-03", ""],
            {},
            [
                datetime(2020, 4, 2, 19, 32, 3, 250000, UTC),
                datetime(2020, 12, 31, 0, 15, tzinfo=UTC),
                datetime(2020, 4, 3, tzinfo=UTC),
                None,
            ],
        ),
    ],
)
def test_cells_get_the_type_that_all_of_them_have(read, saved, cells, options, values):
    found = read(saved(column_of(cells)), **options)[0]["value"]
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize(
    ("contents", "options", "columns"),
    [
        ('a,b\n1.234,"1,2"\n-2.125,3\n', {}, [[1.234, -2.125], ["1,2", "3"]]),
        ("a\tb\n1.234\t10,20\n3.500\t0,1\n", {}, [[1.234, 3.5], ["10,20", "0,1"]]),
        ("a;b\n0.5;1,2\n1.234;3,4\n", {}, [[0.5, 1.234], ["1,2", "3,4"]]),
        ("a;b\n1;1,2\n2;3,4\n", {}, [[1, 2], [1.2, 3.4]]),
        ('a,b\n1,"1,2"\n2,"3,4"\n', {"decimal": ","}, [[1, 2], [1.2, 3.4]]),
        ('a,b\n"0,25","1,2"\n"1,5","3,4"\n', {}, [[0.25, 1.5], [1.2, 3.4]]),
        ("a;b\n0,25;1.234\n0,5;5\n", {}, [[0.25, 0.5], [1234, 5]]),
        ('a,b\n0.5,"1,234"\n', {}, [[0.5], [1234]]),
        ("a,b\n31/12/2020,03/04/2020\n", {}, [[date(2020, 12, 31)], [date(2020, 4, 3)]]),
        ('a b c\n1 2 3\n2 "" 4\n"" 5\t""\n', {"delimiter": "space"}, [[1, 2, None], [2, None, 5], [3, 4, None]]),
        ('a b\n1 "x\ty"\n', {"delimiter": "space"}, [[1], ["x\ty"]]),
        ("n,p\n1,0.25\n2,0.5\nTotal,0.75\n", {}, [[1, 2], [0.25, 0.5]]),
    ],
)
def test_a_cell_is_not_changed_by_its_neighbours(read, saved, contents, options, columns):
    assert list(read(saved(contents), **options)[0].values()) == columns


@pytest.mark.parametrize(
    ("contents", "options", "names", "rows", "note"),
    [
        ("1,0.5\n0,0.25\n", {}, ["_c0", "_c1"], 2, "no header"),
        ("a,x\nb,x\na,y\n", {}, ["_c0", "_c1"], 3, "no header"),
        ("truth,guess\na,b\nb,b\n", {}, ["truth", "guess"], 2, "(truth, guess) for the header"),
        ("truth,guess\na,b\ntruth,guess\nb,b\n", {"header": True}, ["truth", "guess"], 2, "repeat the header"),
        ("u1,yes,no\nu2,no,no\nu3,yes,yes\n", {}, ["_c0", "_c1", "_c2"], 3, "(u1, yes, no) for data"),
        ("spam,p\nham,0.5\nspam,0.25\n", {}, ["spam", "p"], 2, ""),
        ('p\n0.5\n""\n0.25\n', {}, ["p"], 3, ""),
        (",0,1,y\n0,0.5,0.25,1\n1,0.75,0.5,0\n", {}, ["_c0", "0", "1", "y"], 2, ""),
        ("1,0.5\n0,0.25\n", {"columns": ["y", "p"]}, ["y", "p"], 2, ""),
        ("2019,2020\n5,6\n", {"header": True}, ["2019", "2020"], 1, ""),
        ("a,b\n\n1  2\n 3 4\n", {"skip": 2, "delimiter": "space"}, ["_c0", "_c1"], 2, "no header"),
        ("score,Score,score_1\n1,2,3\n", {}, ["score_2", "Score_3", "score_1"], 1, "letter case aside"),
        ("who,n,remark\nbo,,\nal,NA,\ncy,1,\ndi,2,\n", {}, ["who", "n", "remark"], 4, "as missing"),
        ("a,b\n1,2\n3\n", {}, ["a", "b"], 2, "end early: 1"),
        ("a,b\nx,1\ny,2\nTotal,3\n", {}, ["a", "b"], 2, "add up the others: 1"),
        ("a,b\nx,1\ny,2\nSubtotal,3\nz,4\nSubtotal,4\nTotal,7\n", {}, ["a", "b"], 3, "add up the others: 3"),
        ("firm,y\nBP,1\nShell,0\nTotal,1\n", {}, ["firm", "y"], 3, "do not add up"),
        ("a,b\n1,2\n,\n3,4\n", {}, ["a", "b"], 2, "empty rows: 1"),
        ("Sales\na,b\n1,2\n", {}, ["a", "b"], 1, "above the header: 'Sales'"),
        (column_of([1, 2, 3, "abc", 5]), {}, ["n", "value"], 5, "holds numbers, but for 1 of its cells ('abc')"),
        ('p,pair\n0.15,"1,2"\n0.25,"3,4"\n', {}, ["p", "pair"], 2, "1,2 may be a list"),
        (column_of(["$1", "€2"]), {}, ["n", "value"], 2, "different units"),
    ],
)
def test_the_table_is_found_and_what_is_unusual_is_said(read, saved, contents, options, names, rows, note):
    columns, notes = read(saved(contents), **options)
    assert (list(columns), len(columns[names[0]])) == (names, rows)
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        (column_of(["1,234", "5"]), {}, "'value' holds 1,234.*--decimal"),
        ("a;b\n1.234;x\n5;y\n", {}, "'a' holds 1.234.*--decimal"),
        ("margin;tags\n1.234;1,2\n3.500;2,3\n", {}, "'margin' holds 1.234.*--decimal"),
        ('margin,p\n1.234,"0,25"\n3.500,"0,75"\n', {}, "'margin' holds 1.234.*--decimal"),
        ('n,tags\n"1,234","1,2"\n5,"2,3"\n', {}, "'n' holds 1,234.*--decimal"),
        ("ours,theirs\n31-12-2020,03/04/2020\n", {}, "'theirs' holds 03/04/2020.*--date-format"),
        ("ours,theirs\n31/12/20,03/04/2020\n", {}, "'theirs' holds 03/04/2020.*--date-format"),
        ("truth,guess\na,b\ntruth,guess\nb,b\n", {}, "--header or --no-header"),
        ("ann,red,rome\nbo,red,oslo\ncy,tan,bern\n", {}, "--header or --no-header"),
        ("spam,place\nham,x\nspam,x\nham,x\n", {}, "--header or --no-header"),
        ("c,z\n" + "a,x\nb,y\n" * 300 + "c,x\n", {}, "--header or --no-header"),
        ("a,x,unknown\nb,y,1\na,y,2\nb,x,3\n", {}, "--header or --no-header"),
        (column_of(["1.5"]), {"decimal": ","}, "cannot be ','"),
        (column_of(["03/04/2020"]), {}, "03/04/2020.*--date-format"),
        ("a,b\n5 Jan 2021,03/04/2020\n", {"date_format": "%d %b %Y"}, "'b' holds 03/04/2020.*--date-format"),
        ("a,b\n20210105,03/04/2020\n", {"date_format": "%Y%m%d"}, "'b' holds 03/04/2020.*--date-format"),
        (column_of(["31/12/2020"]), {"date_format": "%m/%d/%Y"}, "does not fit"),
        ("id,2019,2021\n1,2.5,3.5\n2,4.5,5.5\n", {}, "--header or --no-header"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "has 3 cells.*3, 4, 5"),
        ("a\n1,5\n2,5\n", {}, "has 2 cells"),
        ('a,b\n1,"x\n2,y\n', {}, 'not closed.*1,"x'),
        ('a,b\n1,"x\n2,"y\n3,z\n', {}, "quote"),
        ("a,b\n", {}, "no rows below its header"),
        ("", {}, "no rows"),
        (CLEAN, {"skip": 9}, "no rows below the 9"),
        (CLEAN, {"columns": ["a", "b"]}, "has 3 columns"),
        (CLEAN, {"text": ["lable"]}, "Did you mean 'label'"),
        (CLEAN, {"encoding": "ascii"}, "not all in ascii"),
        (CLEAN, {"sheet": "one"}, "--sheet does not apply"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        (bytes(range(256)), {}, "not text"),
    ],
)
def test_a_doubtful_or_broken_file_is_refused_with_the_cause(read, saved, contents, options, message):
    with pytest.raises(InputError, match=message):
        read(saved(contents), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "xls"},
        {"decimal": ";"},
        {"delimiter": "::"},
        {"skip": -1},
        {"encoding": "hex"},
        {"date_format": "dd/MM/yyyy"},
    ],
)
def test_an_option_that_cannot_be_meant_is_refused(options):
    with pytest.raises(InputError, match=str(*options.values())):
        ReadOptions(**options)


def test_too_many_columns_are_refused_before_spark_is_needed(saved, lake, no_spark):
    with pytest.raises(InputError, match="limit is 10,000"):
        read_source(saved(",".join(["1"] * (header.MOST_COLUMNS + 1))), lake)


def test_a_small_file_costs_no_spark_job(spark, saved, lake):
    spark.sparkContext.setLocalProperty("spark.jobGroup.id", "small file")
    found = read_source(saved(gzip.compress(CLEAN.encode()), "rows.csv.gz"), lake)
    spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
    assert found.rows == 3
    assert not spark.sparkContext.statusTracker().getJobIdsForGroup("small file")


def random_table(seed, rows, letters):
    draw = random.Random(seed)
    return {
        "row": list(range(rows)),
        "real": [draw.gauss(0, 1) * 10 ** draw.randint(-20, 20) if draw.random() < 0.9 else None for _ in range(rows)],
        "words": ["a" + "".join(draw.choices(letters, k=draw.randint(0, 9))) + "z" for _ in range(rows)],
        "day": [date.fromordinal(draw.randint(700_000, 750_000)) for _ in range(rows)],
    }


def as_csv(table, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([list(table), *zip(*table.values(), strict=True)])
    return buffer.getvalue()


@pytest.mark.parametrize("seed", range(12))
def test_whatever_python_writes_comes_back_exactly(read, saved, seed):
    table = random_table(seed, 40, "xyé ,;|\t\"'\n" if seed % 2 else "xyé")
    contents = as_csv(table, delimiter=",;\t|"[seed % 4], quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed % 3 == 0])
    assert read(saved(contents.encode(["utf-8", "cp1252", "utf-16"][seed % 3])))[0] == table


def test_a_folder_is_one_table_with_its_folders_as_columns(read, saved, tmp_path):
    saved("a,b\n1,2\n", "days/year=2020/one.csv")
    saved(gzip.compress(b"a,b\n3,4.5\n"), "days/year=2021/two.csv.gz")
    saved("", "days/_SUCCESS")
    saved("About these files", "days/README.md")
    columns, notes = read(tmp_path / "days")
    assert columns == {"a": [1, 3], "b": [2.0, 4.5], "year": [2020, 2021]}
    assert "README.md" in notes
    assert read(tmp_path / "**" / "o*.csv")[0]["a"] == [1]
    saved("b,a\n5,6\n", "days/year=2022/three.csv")
    with pytest.raises(InputError, match=r"columns differ: .*three\.csv"):
        read(tmp_path / "days")


class TestThroughSpark:
    @pytest.fixture(autouse=True)
    def every_file_is_large(self, spark, monkeypatch):
        monkeypatch.setattr(reading, "SMALL_BYTES", 2_000)
        cuts = {"spark.sql.files.maxPartitionBytes": "9000", "spark.sql.execution.arrow.maxRecordsPerBatch": "50"}
        with temporary_settings(spark, cuts):
            yield

    @pytest.mark.parametrize(("letters", "encoding"), [("xyé", "utf-8-sig"), ('é,"\n\n\n\n', "cp1252")])
    def test_cuts_between_tasks_and_batches_change_nothing(self, read, saved, letters, encoding):
        table = random_table(0, 500, letters)
        columns, notes = read(saved(("A title\n\n" + as_csv(table) + ",,,\n").encode(encoding), "a [1] 5%.csv"))
        assert sorted(zip(*columns.values(), strict=True)) == list(zip(*table.values(), strict=True))
        assert "empty rows: 1" in notes

    def test_the_last_cell_of_the_last_file_counts_towards_the_type(self, read, saved, tmp_path):
        saved(gzip.compress(column_of(range(900)).encode()), "x=0/all/part=a b/1.csv.gz")
        saved(column_of([*range(900), "late"]), "x=0/all/part=c/2.csv")
        columns, notes = read(tmp_path / "x=0" / "all")
        assert sorted(columns["value"]) == sorted([*map(str, range(900))] * 2 + ["late"])
        assert (list(columns), set(columns["part"])) == (["n", "value", "part"], {"a b", "c"})
        assert "'late'" in notes

    def test_a_total_is_checked_against_every_row(self, read, saved):
        columns, notes = read(saved(column_of(range(900)) + f"Total,{sum(range(900))}\n"))
        assert sorted(columns["n"]) == list(range(900))
        assert "add up the others: 1" in notes

    @pytest.mark.parametrize(("last", "message"), [(b"1,2,3", "has 3 cells"), (b"1,caf\xe9", "--encoding")])
    def test_a_late_fault_is_refused_in_one_line(self, read, saved, last, message):
        with pytest.raises(InputError, match=message):
            read(saved(column_of(range(900)).encode() + last))


@pytest.mark.parametrize(
    ("name", "as_pandas"),
    [
        ("ordinary/adult.csv", {"header": None, "skipinitialspace": True, "na_values": "?"}),
        ("ordinary/bank.csv", {"sep": ";"}),
        ("ordinary/german.csv", {"header": None}),
        ("ordinary/telco_churn.csv", {"na_values": " "}),
        ("ordinary/wdbc_kaggle.csv", {"usecols": range(32)}),
        ("studies/airfoil_self_noise.dat", {"header": None, "sep": "\t"}),
        ("studies/raisin.csv", {}),
        ("studies/shipping.csv", {}),
        ("studies/wdbc.data", {"header": None}),
        *((f"reference/{name}.csv", {}) for name in ("asah", "hpc_cv", "rocr_simple", "two_class_example")),
    ],
)
def test_published_tables_equal_what_pandas_reads_when_told_how(spark, lake, public_data, name, as_pandas):
    expected = pd.read_csv(public_data / name, **as_pandas)
    expected = expected.add_prefix("_c") if "header" in as_pandas else expected
    found = read_source(public_data / name, lake).frame.toArrow().to_pandas()
    pd.testing.assert_frame_equal(found.where(found.notna(), np.nan), expected, check_exact=True)
