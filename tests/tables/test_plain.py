"""The short cut for plain files gives what the database gives."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import Ratings
from fastml._tables import plain, reading
from fastml._tables.reading import open_table
from fastml._tables.writing import Carried, write_table

CELLS = [
    *(
        "",
        " ",
        "NA",
        "nan",
        "#N/A",
        "\\N",
        "-",
        "inf",
        " 5",
        "5\xa0",
        "007",
        "-0",
        "+1",
        ".5",
        "5.",
    ),
    *("1e3", "1e", "1e999", "1e-999", "9.78019E+12", "9007199254740993", "0." + "3" * 30, "1.234"),
    *("1,5", "true", "é", "=1+1", "-x", "\u2003=x", "a#b", "a\tb", '"q"', "x" * 40, "2024-01-05"),
    *('""', '" "', '"NA"', '"a""b"', '"a,b;c"', 'a"b', ' "a"', '"a" ', '"a\\"', '"2.5"'),
]


def opened(path):
    return open_table(path, lambda row: row[0] == "user")


def outcome(call):
    try:
        return call()
    except ValueError as error:
        return str(error)


def everything(path):
    def ids():
        return [[own[code] for code in codes] for own, codes in table.ids([0, 1])]

    def written(name):
        carried = {"b": Carried(table, 1), "=a": Carried(table, 0)}
        write_table(path.with_name(name), carried | {"n": np.ma.masked_equal([1, 2, 3, 4], 2)})
        return path.with_name(name).read_bytes()

    with opened(path) as table:
        return [
            table.row(3),
            outcome(ids),
            outcome(lambda: table.numbers([2]).tobytes()),
            outcome(lambda: table.times(2, "").tobytes()),
            *map(written, ("out.csv", "out.tsv")),
        ]


@pytest.mark.parametrize(("cell", "delimiter"), list(zip(CELLS, ";;,\t" * 12, strict=False)))
def test_both_routes_agree(cell, delimiter, tmp_path, monkeypatch):
    delimiter = "|" if delimiter in cell else delimiter
    rows = ["user item x", "ann tea 1", "bo a-longer-name 2.5", "ann pie -3e2", "cy {0} {0}"]
    path = tmp_path / "in.csv"
    path.write_text("\n".join(rows).replace(" ", delimiter).format(cell), "utf-8")
    monkeypatch.setattr(plain, "PIECE_BYTES", 12)
    found = everything(path)
    monkeypatch.setattr(reading, "open_plain", lambda *_: None)
    assert found == everything(path)


@pytest.mark.parametrize("row", ["", ",,", " ,\xa0,\t", '"","",""', '"a\nb",b,1', 'a"b,b,1'])
def test_empty_rows_and_odd_quotes_go_to_the_database(row, tmp_path):
    (path := tmp_path / "in.csv").write_text(f"user,item,x\na,b,1\n{row}\nc,d,2\n", "utf-8")
    with opened(path) as table:
        assert table.plain is None


@given(st.lists(st.lists(st.text('a,;" é\\', max_size=4), min_size=2, max_size=2), min_size=1))
def test_quoted_cells_are_those_that_csv_wrote(tmp_path_factory, rows):
    rows = [["a", *row] for row in rows]
    path = tmp_path_factory.mktemp("quoted") / "in.csv"
    for quoting in csv.QUOTE_ALL, csv.QUOTE_MINIMAL:
        with open(path, "w", encoding="utf-8", newline="") as file:
            csv.writer(file, quoting=quoting).writerows([["user", "x", "y"], *rows])
        with open_table(path, lambda row: row[0] == "user", delimiter=",") as table:
            assert [table.plain.row(i) for i in range(len(rows))] == rows
            assert (table.plain.text.find(b'"', 0) >= 0) == ('"' in "".join(map("".join, rows)))


def test_a_long_row_does_not_make_up_for_a_short_one(tmp_path):
    (path := tmp_path / "in.csv").write_text("user,item,x\n" + "a,b,1\n" * 400 + "a,b\na,b,1,2\n")
    with pytest.raises(ValueError, match="line 402 does not have 3 columns"), opened(path):
        pass


def test_decimals_are_rounded_as_python_rounds_them(tmp_path):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=30_000) * 10.0 ** rng.integers(-12, 12, 30_000)).tolist()
    cells = [f"{value:.{i % 20}{'feg'[i % 3]}}" for i, value in enumerate(values)]
    (path := tmp_path / "in.csv").write_text("user,x\n" + "".join(f"a,{own}\n" for own in cells))
    with opened(path) as table:
        assert len(table.plain.pieces) > 1
        assert table.numbers([1]).tobytes() == np.array(list(map(float, cells))).tobytes()


@pytest.mark.parametrize(("byte", "fault"), [(b"\xff", "is not utf-8"), (b"\0", "has a zero")])
def test_a_bad_byte_in_a_late_chunk_is_placed(byte, fault, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 16)
    (path := tmp_path / "in.csv").write_bytes(b"a,b,1\n" * 20 + b"a,b,1\r\n" * 20 + byte)
    with pytest.raises(ValueError, match=f"line 41 {fault}"):
        Ratings.read(path)


def test_an_error_names_the_first_row_of_a_repeated_spelling(tmp_path):
    days = ["1/13/2024", "1/13/2024", "soon", "never", "soon"]
    (path := tmp_path / "in.csv").write_text("user,x\n" + "".join(f"a,{day}\n" for day in days))
    with pytest.raises(ValueError, match="line 4, column 'x': 'soon'"), opened(path) as table:
        table.times(1, "")


def test_a_plain_file_needs_no_import_of_duckdb(tmp_path):
    (path := tmp_path / "in.csv").write_text("user,item,rating,timestamp\na,b,1,1700000000\n")
    code = (
        "import fastml, sys; fastml.Ratings.read(sys.argv[1]); assert 'duckdb' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
