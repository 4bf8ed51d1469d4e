import csv
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest

import fastml

X = np.random.default_rng(0).normal(size=(30, 2)).round(2) + np.arange(30)[:, None] % 2 * 16
ROWS = [f"{x!r},{y!r}" for x, y in X.tolist()]
LABELS = fastml.KMeans(2, random_state=0).fit(X).labels_.tolist()


def write(*lines):
    Path("in.csv").write_text("\n".join(lines) + "\n", "utf-8")


def read(name="out.csv"):
    return list(csv.reader(Path(name).read_text("utf-8").splitlines()))


def labels():
    return [int(row[-1]) if row[-1] else None for row in read()[1:]]


@pytest.fixture(autouse=True)
def _table(run):
    write("code,name,x,y", *(f"{7 * i:04},n{i},{row}" for i, row in enumerate(ROWS)))


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("-k 3 -seed 4", fastml.KMeans(3, random_state=4)),
        ("-model dbscan -eps 1 -min-samples 3", fastml.DBSCAN(1, min_samples=3)),
        ("-model dbscan -set eps=1 -set metric=manhattan", fastml.DBSCAN(1, metric="manhattan")),
        ("-model meanshift -bandwidth 4", fastml.MeanShift(bandwidth=4)),
        ("-model meanshift", fastml.MeanShift()),
    ],
)
def test_from_a_file_to_labels(run, flags, model):
    shown = run(f"cluster in.csv {flags} -output out.csv -save m.fastml")
    assert "Features (2): x, y." in shown
    assert "code (leading zeros), name (not numbers)" in shown
    assert [row[:-1] for row in read()] == read("in.csv")
    assert labels() == model.fit(X).labels_.tolist() == fastml.load("m.fastml").labels_.tolist()


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("", range(0, 90, 3), "an index"),
        ("Unnamed: 0", [5] * 30, "an id"),
        ("customerID", [500, 900] * 15, "an id"),
        ("n", range(101, 131), "row numbers"),
        ("n", [7 * i % 30 for i in range(30)], "like an id"),
        *[
            (name, [500, 900] * 15, "an id")
            for name in ("CUSTOMERID", "用户ID", "学号", "Order No.")
        ],
        ("日期", [20240105, 20240301] * 15, "a time"),
        ("n", ["2024-01-05"] * 30, "not numbers"),
        ("n", [""] * 30, "empty"),
    ],
)
def test_what_is_no_feature(run, name, values, why):
    write(f"{name},x,y", *map("{},{}".format, values, ROWS))
    assert f"{name or 'column_0'} ({why})" in run("cluster in.csv -k 2 -output out.csv")
    assert labels() == LABELS
    assert [row[0] for row in read()[1:]] == list(map(str, values))


def test_choosing_columns(run):
    assert "Features (2): y, code." in run("cluster in.csv -columns Y,code")
    assert "Features (2): x, y." in run("cluster in.csv -columns 2-3")
    assert "Features (1): y." in run("cluster in.csv -ignore x")


def test_no_header(run):
    write(*ROWS)
    run("cluster in.csv -k 2 -output out.csv")
    assert (read()[0], labels()) == (["column_0", "column_1", "cluster"], LABELS)
    write("0,1", *ROWS)
    assert "may be a header or a row; pass -header 1 or 0" in run("cluster in.csv", fails=True)
    assert "Read 30 rows" in run("cluster in.csv -header 1")


@pytest.mark.parametrize("line", [2, 400])
@pytest.mark.parametrize("cell", ["N/A", "1.2.3", "1O", "$5", "$ 5", "inf", ""])
def test_a_stray_cell_is_named(run, cell, line):
    lines = ["x,y", *ROWS * 14]
    lines[line - 1] = f"1.5,{cell}"
    write(*lines)
    shown = run("cluster in.csv", fails=True)
    assert f"line {line}, column 'y': {repr(cell) if cell else 'an empty cell'} is not" in shown
    assert shown.count("\n") == 1


def test_blanks(run):
    write("x,y", *["16.5,"] * 400, *ROWS)
    assert "Skipped 400 rows" in run("cluster in.csv -k 2 -blanks skip -output out.csv")
    assert labels() == [None] * 400 + LABELS
    run("cluster in.csv -k 2 -blanks skip -output out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), [np.nan] * 400 + LABELS)
    run("cluster in.csv -k 1 -blanks mean -save m.fastml")
    assert fastml.load("m.fastml").cluster_centers_[0, 1] == pytest.approx(X[:, 1].mean())


NAMED_ROWS = [f"n{i},{row}" for i, row in enumerate(ROWS)]


def summed(name, values):
    return "{},{:.2f},{:.2f}".format(name, *values)


@pytest.mark.parametrize(
    ("lines", "line"),
    [
        *[([*NAMED_ROWS, summed(name, X.sum(0))], 32) for name in ("Total", "总和", "", "All")],
        ([*NAMED_ROWS, summed("Total", X.sum(0)), summed("Average", X.mean(0))], 32),
        ([*NAMED_ROWS, summed("Mean", X.mean(0))], 32),
        ([*NAMED_ROWS, summed("Total", X.sum(0)), "Source: a survey,,"], 32),
        ([*NAMED_ROWS[:9], summed("East Total", X[:9].sum(0)), *NAMED_ROWS[9:]], 11),
        ([summed("Total", X.sum(0)), *NAMED_ROWS], 2),
        (
            [*NAMED_ROWS * 20, summed("Subtotal", 20 * X.sum(0)), summed("Total", 20 * X.sum(0))],
            602,
        ),
    ],
)
def test_a_row_of_totals_is_refused(run, lines, line):
    write("name,x,y", *lines)
    shown = run("cluster in.csv -blanks skip", fails=True)
    assert f"line {line} has the sums or means of other rows" in shown
    run("cluster in.csv -blanks skip -check-totals 0")


@pytest.mark.parametrize(
    "last",
    [["Total,3.5,4.5"], ["far,900.5,900.5"], [summed("average", X.mean(0))] * 2],
)
def test_rows_that_only_resemble_totals(run, last):
    write("name,x,y", *NAMED_ROWS, *last)
    assert f"Read {30 + len(last)} rows" in run("cluster in.csv")


@pytest.mark.parametrize(
    "values", [[10**6 + 7 * i % 30 * 99_991 for i in range(30)], [i * i * 37 for i in range(1, 31)]]
)
def test_amounts_are_not_taken_for_ids(run, values):
    for name in ("SalePrice", "销售额"):
        write(f"{name},x,y", *map("{},{}".format, values, ROWS))
        assert "Features (3)" in run("cluster in.csv")
    write("n,x,y", *map("{}00,{}".format, values, ROWS))
    assert "Features (3)" in run("cluster in.csv")
    write("n,x,y", *map("{},{}".format, values, ROWS))
    assert "n may hold ids or amounts; use -ignore 0" in run("cluster in.csv", fails=True)
    assert "Features (2)" in run("cluster in.csv -ignore 0")


@pytest.mark.parametrize("flags", ["", "-header 1"])
@pytest.mark.parametrize("header", ["a,b,x,y,", ",,x,y,", "a,,x,y,c"])
def test_a_header_with_unnamed_columns(run, header, flags):
    write("Report,,,,", header, *(f"u,v,{row},w" for row in ROWS))
    assert "Features (2): x, y." in run(f"cluster in.csv -k 2 -output out.csv {flags}")
    assert labels() == LABELS


def test_one_column_of_decimal_commas(run):
    write("x", "1,5", "2,25", "10,5")
    assert "'1,5' may be one number or two" in run("cluster in.csv", fails=True)
    run("cluster in.csv -k 1 -delimiter ';' -save m.fastml")
    assert fastml.load("m.fastml").cluster_centers_.tolist() == [[4.75]]


def test_points_between_thousands_beside_decimal_commas(run):
    write("x\ty", "1,5\t1.200", "2,5\t950")
    assert "'1.200' may have a decimal mark or" in run("cluster in.csv", fails=True)
    run("cluster in.csv -k 1 -decimal , -save m.fastml")
    assert fastml.load("m.fastml").cluster_centers_.tolist() == [[2, 1075]]


def test_standardizing(run):
    shown = run("cluster in.csv -k 2 -standardize 1 -save m.fastml")
    model = fastml.load("m.fastml")
    assert (model.columns_, model.column_scales_) == (["x", "y"], pytest.approx(X.std(axis=0)))
    assert model.predict((X - model.column_means_) / model.column_scales_).tolist() == LABELS
    assert f"{X[::2, 0].mean():.6g}" in shown


def test_names_that_clash_and_formulas(run):
    write("Cluster,=a,b,b,x,y", *(f"c,=1+1,-1e-05 m,-1e-05,{row}" for row in ROWS))
    assert "with cluster_2" in run("cluster in.csv -k 2 -columns x,y -output out.csv")
    assert read()[0] == ["Cluster", "'=a", "b", "b_2", "x", "y", "cluster_2"]
    assert read()[1][:4] == ["c", "'=1+1", "'-1e-05 m", "-1e-05"]


def test_parquet_keeps_types(run):
    run("cluster in.csv -k 2 -output a.parquet")
    run("cluster a.parquet -k 2 -output b.parquet")
    rows = duckdb.execute("FROM 'b.parquet'").fetchall()
    assert rows[1] == ("0007", "n1", *X[1], LABELS[1], LABELS[1])


@pytest.mark.parametrize("dtype", ["f4", ">f8", "f2", "longdouble"])
def test_arrays(run, dtype):
    np.save("in.npy", np.column_stack([np.arange(30), X]).astype(dtype))
    assert "column_0 (row numbers)" in run("cluster in.npy -k 2 -output out.npy")
    run("cluster in.npy -k 2 -output out.csv")
    assert np.load("out.npy").tolist() == labels() == LABELS


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, 1], object), "plain numbers"),
        (np.ones((2, 2, 2)), "shape (2, 2, 2)"),
        (np.array([["a"]]), "not numbers"),
        (np.array([[1, 2], [3, np.nan]]), "row 1, column 1 (from 0): NaN"),
    ],
)
def test_bad_arrays(run, array, message):
    np.save("in.npy", array)
    assert message in run("cluster in.npy", fails=True)


def test_dbscan_asks_for_eps(run):
    shown = run("cluster in.csv -model dbscan -output out.csv -plot k.svg", fails=True)
    assert repr(fastml.scan_eps(X)) in shown
    assert "k-distance" in Path("k.svg").read_text()
    assert not Path("out.csv").exists()


def test_a_plot(run):
    write("$x_,\U00013000", *ROWS)
    run("cluster in.csv -k 2 -standardize 1 -plot out.svg")
    assert "30 points, 2 clusters" in Path("out.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-output in.csv", "would replace"),
        ("-output a.png -plot a.png", "would replace"),
        ("-output a.xlsx", "cannot write .xlsx"),
        ("-output a.fastml", "use -save"),
        ("-plot a.txt", "cannot draw"),
        ("-eps 1", "-eps is for -model dbscan"),
        ("-k 31", "31"),
        ("-k 2 -set n-clusters=3", "give either -k or -set n_clusters"),
        ("-output a.npy.gz", "name it a.npy"),
        ("-set max_iter=many", "max_iter"),
        ("-columns z", "no column 'z'"),
        ("-columns name", "line 2, column 'name': 'n0' is not a number"),
        ("-ignore x,y", "no column is a feature"),
    ],
)
def test_a_mistake_gets_one_line(run, flags, message):
    last = run(f"cluster in.csv {flags}", fails=True).splitlines()[-1]
    assert last.startswith("Error: ")
    assert message in last


def test_results_are_alone_on_standard_output():
    command = [sys.executable, "-m", "fastml", "cluster", "-", "-k2", "-keep=none", "-output=-"]
    done = subprocess.run(command, input=Path("in.csv").read_text(), capture_output=True, text=True)
    assert done.stdout.split() == ["cluster", *map(str, LABELS)]


def test_starting_imports_little():
    code = "import fastml.cli, sys; assert not {'duckdb', 'sklearn', 'matplotlib'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("first", ["1.5,,3", "1.5,,", "a,,3"])
def test_a_first_row_with_blanks_is_no_title(run, first):
    write(first, *(f"{row},7" for row in ROWS))
    assert "Read 31 rows" in run("cluster in.csv -columns 1 -blanks mean")


@pytest.mark.parametrize("first", [",2,3", "a,b,2020", "a,2019,2020", "a,1990,2000", "400,410,420"])
def test_a_first_row_that_may_be_either(run, first):
    write(first, *(f"{row},7" for row in ROWS))
    assert "may be a header or a row" in run("cluster in.csv", fails=True)


def test_titles_are_counted(run):
    write("Report,,", "", "x,y,z", *(f"{row},7" for row in ROWS))
    assert "Read 30 rows of in.csv, below 1 title line." in run("cluster in.csv")
