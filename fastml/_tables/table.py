"""A table in the database, whose columns are taken as ids, numbers or times."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.dates import compact_dates
from fastml._tables.layout import BLANKS, Row, is_blank, is_numeric
from fastml._tables.plain import Distinct, Plain

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

SPACE = " \t\xa0"
# Numbers whose decimal mark is a point, and a comma. The other may stand between thousands.
POINT, COMMA = (
    rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    for mark, group in (".,", ",.")
)
BY_COMMA = re.compile(r"-?[\d.]+,(\d\d?|\d{4,})")
WIDE = "".join(chr(ord(own) + 0xFEE0) for own in "0123456789.-+") + "\u2212"
NO_IDS = ("NULL", "null", "\\N", "NA", "N/A", "#N/A", "NaN", "nan")
BAD_IDS = {
    r"^\d([.,]\d+)?E\+\d\d$": "{} is an id that a spreadsheet has rounded; export it as text",
    r"\n": "{} runs over a line's end, so a quote is out of place",
}
SERIAL_DAYS, SERIAL_START = (20_000, 80_000), np.datetime64("1899-12-30", "us")  # 1954 to 2119
ISO_TIME = r"(19|20)\d\d-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?Z?)?)?"  # in UTC
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S %z", " %I:%M %p", " %I:%M:%S %p")
YEARS, MONTHS = ("%y", "%Y"), ("%b", "%B")
DAY_FIRST, MONTH_FIRST = ([f"{start} {year}" for year in YEARS] for start in ("%d %m", "%m %d"))
NAMED = [f"{order} {year}" for m in MONTHS for order in (f"%d {m}", f"{m} %d") for year in YEARS]
# What is replaced in a date, in turn, until only its numbers and month are left.
TIDYING = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *", ""),
    (r"(?i)(\d)(st|nd|rd|th)\b", r"\1"),
    (r"(?i)\bsept\b", "sep"),
    (r"^(\w+ +\d+) (\d+:\S+( [-+]\d+)?) (\d{4})$", r"\1 \4 \2"),
    (r"(?i)(\d) ?([ap]m)$", r"\1 \2"),
    (r"^(\w+)[-/.,年 ]+(\w+)[-/.,月 ]+(\d+)[日,.]?", r"\1 \2 \3"),
)


def _listed(texts: Sequence[str]) -> str:
    return "('" + "', '".join(texts) + "')"


def trimmed(column: int) -> str:
    """Return the SQL for a column's text, which is NULL where it is empty."""
    return f"nullif(trim(c{column}::VARCHAR, '{SPACE}'), '')"


def _are_ids(cells: list[str]) -> bool:
    """Tell whether cells that hold no line's end are ids as they stand."""
    if not {"", *NO_IDS}.isdisjoint(cells):
        return False
    return not any(map("".join(cells).__contains__, SPACE + "+")) or (
        [cell.strip(SPACE) for cell in cells] == cells
        and not any(any(map(re.compile(pattern).search, cells)) for pattern in BAD_IDS)
    )


@dataclass
class Table:
    """The table `cells`, with the columns c0, c1... `place` names a row for an error message.

    A table that is `plain` enters the database only when `load` is first called.
    """

    load: Callable[[], "Connection"]
    plain: Plain | None
    types: list[str]
    names: Row | None
    sample: list[Row]
    place: Callable[[int], str]
    decimal: str | None
    dayfirst: bool | None
    delimiter: str | None
    n_titles: int

    def _may_group_by_points(self, columns: Sequence[int]) -> bool:
        """Tell whether 1.200 may be twelve hundred, as it is where commas are decimal marks."""
        rows = (row for row in self.sample if "," in "".join(row))
        marked = {i for row in rows for i, cell in enumerate(row) if BY_COMMA.fullmatch(cell)}
        return self.delimiter == ";" or any(
            i in columns or all(map(is_numeric, self.cells(i))) for i in marked
        )

    def name(self, column: int) -> str:
        """Return a column's name for an error message."""
        return f"column {self.names[column]!r}" if self.names else f"column {column} (from 0)"

    def _array(self, value: str) -> Any:
        return self.load().execute(f"SELECT {value} AS v FROM cells").fetchnumpy()["v"]

    def _list_spellings(self, column: int) -> None:
        """Make the table `spelt`, of a column's distinct cells and the first row of each.

        Slow rules then run once for each spelling, and not for each row.
        """
        self.load().execute(
            f"""CREATE OR REPLACE TABLE spelt AS
            SELECT c{column}, min(rowid) AS rowid FROM cells GROUP BY c{column}"""
        )

    def _spelt_array(self, column: int, value: str, blank: Any) -> NDArray[Any]:
        """Return a value for each row, computed from `spelt`."""
        run = self.load().execute
        run(f"CREATE OR REPLACE TABLE meant AS SELECT c{column} AS cell, {value} AS v FROM spelt")
        query = f"SELECT cells.rowid, v FROM cells LEFT JOIN meant ON c{column} = cell"
        found = run(query).fetchnumpy()
        values: NDArray[Any] = np.empty(len(found["v"]), np.asarray(found["v"]).dtype)
        values[found["rowid"]] = np.ma.filled(found["v"], blank)
        return values

    def _first(self, column: int, condition: str, table: str = "spelt") -> tuple[int, str] | None:
        query = f"SELECT rowid, c{column} FROM {table} WHERE {condition} ORDER BY rowid LIMIT 1"
        # `fetchone` would leave the query open, and DuckDB then refuses to register an array.
        return next(iter(self.load().execute(query).fetchall()), None)

    def _refuse(self, column: int, condition: str, fault: str, table: str = "spelt") -> None:
        if found := self._first(column, condition, table):
            self.fail(column, found[0], fault.format(f"{found[1]!r:.60}"))

    def fail(self, column: int, row: int, fault: str) -> NoReturn:
        """Raise an error about one cell."""
        raise ValueError(f"{self.place(row)}, {self.name(column)}: {fault}")

    def cells(self, column: int) -> list[str]:
        """Return a column's first values that are not blank."""
        return [
            row[column] for row in self.sample if column < len(row) and not is_blank(row[column])
        ]

    def first_filled(self, column: int, n: int) -> list[str]:
        """As `cells`, but up to n of them, however far down they are."""
        query = f"SELECT {trimmed(column)} FROM cells WHERE {self._is_filled(column)} LIMIT {n}"
        return [cell for (cell,) in self.load().execute(query).fetchall()]

    def row(self, row: int) -> Row:
        """Return a row's cells as text."""
        if self.plain:
            return [cell.strip() for cell in self.plain.row(row)]
        query = f"SELECT COLUMNS(*)::VARCHAR FROM cells WHERE rowid = {row}"
        return [(cell or "").strip() for cell in self.load().execute(query).fetchall()[0]]

    def counts_up(self, column: int) -> bool:
        """Tell whether a column starts as an index does: 0, 1, 2 or 1, 2, 3."""
        cells = self.cells(column)
        return any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))

    def ids(self, columns: Sequence[int], may_be_blank: bool = False) -> list[Distinct]:
        """Return each column's distinct values, and each row's place among them; -1 is a blank."""
        found = self.plain.distinct(columns) if self.plain else [None] * len(columns)
        return [
            own if own and _are_ids(own[0]) else self._queried_ids(column, may_be_blank)
            for column, own in zip(columns, found, strict=True)
        ]

    def _queried_ids(self, column: int, may_be_blank: bool) -> Distinct:
        run = self.load().execute
        value = trimmed(column) if self.types[column] == "VARCHAR" else f"c{column}"
        value = f"if(({value})::VARCHAR IN {_listed(NO_IDS)}, NULL, {value})"
        run(
            f"""CREATE OR REPLACE TABLE seen AS SELECT DISTINCT c{column} FROM cells;
            CREATE OR REPLACE TABLE known AS
            SELECT cell, id, (dense_rank() OVER (ORDER BY id) - 1)::INT AS code
            FROM (SELECT c{column} AS cell, {value} AS id FROM seen) WHERE id IS NOT NULL"""
        )
        for pattern, fault in BAD_IDS.items():
            if run(f"FROM known WHERE regexp_matches(id::VARCHAR, '{pattern}')").fetchone():
                is_bad = f"regexp_matches(({value})::VARCHAR, '{pattern}')"
                self._refuse(column, is_bad, fault, "cells")
        ids = [id for id, _ in run("SELECT DISTINCT id, code FROM known ORDER BY code").fetchall()]
        found = run(
            f"SELECT cells.rowid, code FROM cells JOIN known ON c{column} = cell"
        ).fetchnumpy()
        codes = np.full(run("SELECT count(*) FROM cells").fetchall()[0][0], -1, np.int32)
        codes[found["rowid"]] = found["code"]
        if not may_be_blank and codes.min() < 0:
            self.fail(
                column,
                int(codes.argmin()),
                "it has no id; to leave such rows out, pass skip_blank_ids=True",
            )
        return ids, codes

    def _is_filled(self, column: int) -> str:
        return f"lower({trimmed(column)}) NOT IN {_listed(BLANKS)}"

    def _number_text(self, column: int, has_points: bool) -> str:
        """Return the SQL for a column's text, with numbers as DuckDB spells them."""
        text = f"translate({trimmed(column)}, '{WIDE}', '0123456789.-+-')"
        text = rf"regexp_replace({text}, '[ \xa0\x{{202f}}''](\d{{3}})\b', '\1', 'g')"
        is_point, is_comma = (f"regexp_full_match({text}, '{form}')" for form in (POINT, COMMA))
        is_unsure = f"{is_point} AND {is_comma} AND regexp_matches({text}, '[.,]')"
        if not (decimal := self.decimal):
            points = self._first(column, f"{is_point} AND NOT {is_comma}")
            commas = self._first(column, f"{is_comma} AND NOT {is_point}")
            decimal = "," if commas else "."
            if bool(points) == bool(commas):
                marks = "[.,]" if points or has_points else ","
                fault = "{} may have a decimal mark or a thousands mark; pass decimal='.' or ','"
                self._refuse(column, f"{is_unsure} AND regexp_matches({text}, '{marks}')", fault)
        by_comma = f"{is_comma} AND NOT {is_point}" if decimal == "." else is_comma
        return f"""CASE WHEN {by_comma} THEN replace(replace({text}, '.', ''), ',', '.')
            WHEN lower({text}) IN ('true', 'false') THEN ({text} ILIKE 'true')::INT::VARCHAR
            WHEN {is_point} THEN replace({text}, ',', '') ELSE {text} END"""

    def _column_numbers(self, column: int, has_points: bool) -> Doubles:
        """Return numbers in any spelling."""
        self._list_spellings(column)
        value = f"TRY_CAST({self._number_text(column, has_points)} AS DOUBLE)"
        numbers: Doubles = self._spelt_array(column, value, np.nan)
        if not np.isfinite(numbers).all():
            is_odd = f"NOT coalesce(isfinite({value}), false) AND {self._is_filled(column)}"
            self._refuse(column, is_odd, "{} is not a number")
        return numbers

    def numbers(self, columns: Sequence[int]) -> Doubles:
        """Return some columns as a matrix of finite numbers, with NaN for a blank."""
        has_points = self.decimal == "," if self.decimal else self._may_group_by_points(columns)
        if not self.plain:
            return self._queried_numbers(columns, has_points)
        numbers, odd = self.plain.numbers(columns, has_points)
        if odd:
            numbers[:, odd] = self._queried_numbers([columns[i] for i in odd], has_points)
        return numbers

    def _queried_numbers(self, columns: Sequence[int], has_points: bool) -> Doubles:
        def quick(column: int) -> str:
            """Infinity stands for a cell that needs a closer look."""
            cell = f"c{column}"
            if self.types[column] != "VARCHAR":
                return f"if({cell} IS NULL, 'nan', coalesce(TRY_CAST({cell} AS DOUBLE), 'inf'))"
            value = f"""coalesce(TRY_CAST({cell} AS DOUBLE), CASE
                WHEN {cell} IS NULL OR lower({cell}) IN {_listed(BLANKS)} THEN 'nan'
                WHEN regexp_full_match({cell}, '-?\\d+,(\\d\\d?|\\d{{4,}})') THEN replace({cell},
                ',', '.') ELSE 'inf' END::DOUBLE)"""
            return f"if({cell} LIKE '%.___', 'inf'::DOUBLE, {value})" if has_points else value

        selected = ", ".join(f"{quick(column)} AS v{column}" for column in columns)
        found = self.load().execute(f"SELECT {selected} FROM cells").fetchnumpy().values()
        return np.column_stack(
            [
                self._column_numbers(column, has_points) if np.isinf(numbers).any() else numbers
                for column, numbers in zip(columns, found, strict=True)
            ]
        )

    def _dates(self, column: int) -> str:
        """Return the SQL for a column of text as timestamps."""
        text = tidy = trimmed(column)
        for pattern, replacement in TIDYING:
            tidy = f"regexp_replace({tidy}, '{pattern}', '{replacement}')"

        def parsed(dates: list[str]) -> str:
            return f"try_strptime({tidy}, {[date + clock for date in dates for clock in CLOCKS]})"

        plain = rf"""CASE WHEN regexp_matches({text}, '^\d{{4}}\D') THEN coalesce(
            TRY_CAST({text} AS TIMESTAMPTZ)::TIMESTAMP, {parsed(["%Y %m %d"])})
            ELSE coalesce({parsed(NAMED)}, %s) END"""
        by_day, by_month = (
            plain.replace("%s)", f"{parsed(own)})") for own in (DAY_FIRST, MONTH_FIRST)
        )
        dayfirst = self.dayfirst
        if dayfirst is None and self._first(column, rf"regexp_matches({tidy}, '^\d\d? \d')"):
            fault = "{} may have the year first or last; if last, pass dayfirst=True or False"
            self._refuse(column, rf"regexp_matches({text}, '^\d\d-\d\d-\d\d\b')", fault)
            days = self._first(column, f"{by_day} IS NOT NULL AND {by_month} IS NULL")
            dayfirst = bool(days)
            if not days and not self._first(column, f"{by_month} IS NOT NULL AND {by_day} IS NULL"):
                fault = "{} may have the day or the month first; pass dayfirst=True or False"
                self._refuse(column, f"{by_day} != {by_month}", fault)
        return by_day if dayfirst else by_month

    def _iso_times(self, column: int, first: str) -> NDArray[Any] | None:
        """Return a column's times, if all are spelt so that they need no tidying and no zone."""
        if not re.fullmatch(ISO_TIME, first):
            return None
        cell = f"c{column}"
        value = f"if(regexp_full_match({cell}, '{ISO_TIME}'), TRY_CAST({cell} AS TIMESTAMP), NULL)"
        times = self._array(value)
        return None if np.ma.is_masked(times) else np.ma.getdata(times)

    def times(self, column: int, advice: str) -> NDArray[Any]:
        """Return a column as datetime64, or as the numbers that it has. A blank is NaT or NaN."""
        kind, is_filled = self.types[column], self._is_filled(column)
        if kind.startswith(("DATE", "TIMESTAMP")):
            return np.ma.filled(self._array(f"c{column}::TIMESTAMP"), np.datetime64("NaT"))
        top = self.plain.row(0)[column] if self.plain else ""
        first = (0, top) if top[:1].isdigit() else self._first(column, is_filled, "cells")
        if (
            kind == "VARCHAR"
            and first
            and not re.fullmatch(f"{POINT}|{COMMA}", re.sub(r"\s", "", first[1]))
        ):
            if (times := self._iso_times(column, first[1])) is not None:
                return times
            self._list_spellings(column)
            value = self._dates(column)
            times = self._spelt_array(column, value, np.datetime64("NaT"))
            if np.isnat(times).any():
                self._refuse(
                    column, f"{value} IS NULL AND {is_filled}", "{} is not a date" + advice
                )
            return times
        numbers = self.numbers([column])[:, 0]
        if SERIAL_DAYS[0] <= numbers.min() <= numbers.max() <= SERIAL_DAYS[1]:
            return np.asarray(SERIAL_START + np.rint(numbers * 86_400).astype("m8[s]"))
        is_whole = np.abs(numbers).max() < 2**63 and (numbers == np.rint(numbers)).all()
        return compact_dates(numbers.astype(np.int64)) if is_whole else numbers
