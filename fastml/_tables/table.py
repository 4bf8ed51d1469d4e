"""A table in the database, whose columns are taken as ids, numbers or times."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._tables.database import Database
from fastml._tables.layout import BLANKS, Row

SPACE = "chr(32) || chr(9) || chr(160)"
# Numbers whose decimal mark is a point, and a comma. The other may stand between thousands.
POINT, COMMA = (
    rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    for mark, group in (".,", ",.")
)
WIDE = "".join(chr(ord(own) + 0xFEE0) for own in "0123456789.-+") + "\u2212"
ROUNDED_ID = r"\d([.,]\d+)?E\+\d\d"  # what a spreadsheet makes of a long one
SERIAL_DAYS, SERIAL_START = (20_000, 80_000), np.datetime64("1899-12-30", "us")  # 1954 to 2119
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
YEARS, MONTHS = ("%y", "%Y"), ("%b", "%B")
DAY_FIRST, MONTH_FIRST = ([f"{start} {year}" for year in YEARS] for start in ("%d %m", "%m %d"))
NAMED = [f"{order} {year}" for m in MONTHS for order in (f"%d {m}", f"{m} %d") for year in YEARS]
# What is replaced in a date, in turn, until only its numbers and month are left.
TIDYING = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *", ""),
    (r"(?i)(\d)(st|nd|rd|th)\b", r"\1"),
    (r"(?i)\bsept\b", "sep"),
    (r"(?i)(\d) ?([ap]m)$", r"\1 \2"),
    (r"^(\w+)[-/.,年 ]+(\w+)[-/.,月 ]+(\d+)[日,.]?", r"\1 \2 \3"),
)


def trimmed(column: int) -> str:
    """Return the SQL for a column's text, which is NULL where it is empty."""
    return f"nullif(trim(c{column}::VARCHAR, {SPACE}), '')"


@dataclass
class Table:
    """The table `cells`, with the columns c0, c1... `place` names a row for an error message."""

    database: Database
    types: list[str]
    names: Row | None
    sample: list[Row]
    place: Callable[[int], str]
    decimal: str | None
    dayfirst: bool | None
    may_group_by_points: bool

    def name(self, column: int) -> str:
        """Return a column's name for an error message."""
        return f"column {self.names[column]!r}" if self.names else f"column {column} (from 0)"

    def _array(self, value: str) -> Any:
        return self.database.execute(f"SELECT {value} AS v FROM cells").fetchnumpy()["v"]

    def _first(self, column: int, condition: str) -> tuple[int, str] | None:
        query = f"SELECT rowid, c{column} FROM cells WHERE {condition} ORDER BY rowid LIMIT 1"
        return self.database.execute(query).fetchone()

    def _refuse(self, column: int, condition: str, fault: str) -> None:
        if found := self._first(column, condition):
            self.fail(column, found[0], fault.format(f"{found[1]!r:.60}"))

    def fail(self, column: int, row: int, fault: str) -> NoReturn:
        """Raise an error about one cell."""
        raise ValueError(f"{self.place(row)}, {self.name(column)}: {fault}")

    def ids(self, column: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """Return the distinct values, and each row's place among them."""
        run, is_text = self.database.execute, self.types[column] == "VARCHAR"
        value = trimmed(column) if is_text else f"c{column}"
        run(
            f"""CREATE OR REPLACE TABLE known AS
            SELECT c{column} AS cell, {value} AS id, (dense_rank() OVER (ORDER BY id) - 1)::INT AS
            code FROM (SELECT DISTINCT c{column} FROM cells)"""
        )
        ids = [id for id, _ in run("SELECT DISTINCT id, code FROM known ORDER BY code").fetchall()]
        if ids[-1] is None or ids[-1] != ids[-1]:
            self._refuse(column, f"{value} IS NULL OR ({value})::VARCHAR = 'nan'", "it has no id")
        if is_text and run(f"FROM known WHERE regexp_full_match(id, '{ROUNDED_ID}')").fetchone():
            fault = "{} is an id that a spreadsheet has rounded; export the column as text"
            self._refuse(column, f"regexp_full_match({value}, '{ROUNDED_ID}')", fault)
        found = run(
            f"SELECT cells.rowid, code FROM cells JOIN known ON c{column} = cell"
        ).fetchnumpy()
        codes = np.empty(len(found["code"]), np.int32)
        codes[found["rowid"]] = found["code"]
        return np.fromiter(ids, object, len(ids)), codes

    def _is_filled(self, column: int) -> str:
        return f"lower({trimmed(column)}) NOT IN {BLANKS}".replace("\\\\", "\\")

    def _number_text(self, column: int) -> str:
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
                marks = "[.,]" if points or self.may_group_by_points else ","
                fault = "{} may have a decimal mark or a thousands mark; pass decimal='.' or ','"
                self._refuse(column, f"{is_unsure} AND regexp_matches({text}, '{marks}')", fault)
        by_comma = f"{is_comma} AND NOT {is_point}" if decimal == "." else is_comma
        return f"""CASE WHEN {by_comma} THEN replace(replace({text}, '.', ''), ',', '.')
            WHEN {is_point} THEN replace({text}, ',', '') ELSE {text} END"""

    def _column_numbers(self, column: int) -> Doubles:
        """Return numbers in any spelling."""
        value = f"TRY_CAST({self._number_text(column)} AS DOUBLE)"
        numbers: Doubles = self._array(f"coalesce({value}, 'nan')")
        if not np.isfinite(numbers).all():
            is_odd = f"NOT coalesce(isfinite({value}), false) AND {self._is_filled(column)}"
            self._refuse(column, is_odd, "{} is not a number")
        return numbers

    def numbers(self, columns: Sequence[int]) -> Doubles:
        """Return some columns as a matrix of finite numbers, with NaN for a blank."""
        has_points = self.decimal == "," or (self.may_group_by_points and not self.decimal)

        def quick(column: int) -> str:
            """Infinity stands for a cell that needs a closer look."""
            value = f"if(c{column} IS NULL, 'nan', coalesce(TRY_CAST(c{column} AS DOUBLE), 'inf'))"
            is_unsure = has_points and self.types[column] == "VARCHAR"
            return f"if(c{column} LIKE '%.___', 'inf'::DOUBLE, {value})" if is_unsure else value

        selected = ", ".join(f"{quick(column)} AS v{column}" for column in columns)
        found = self.database.execute(f"SELECT {selected} FROM cells").fetchnumpy().values()
        return np.column_stack(
            [
                self._column_numbers(column) if np.isinf(numbers).any() else numbers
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
            days = self._first(column, f"{by_day} IS NOT NULL AND {by_month} IS NULL")
            dayfirst = bool(days)
            if not days and not self._first(column, f"{by_month} IS NOT NULL AND {by_day} IS NULL"):
                fault = "{} may have the day or the month first; pass dayfirst=True or False"
                self._refuse(column, f"{by_day} != {by_month}", fault)
        return by_day if dayfirst else by_month

    def times(self, column: int) -> NDArray[Any]:
        """Return a column as datetime64, or as the numbers that it has. A blank is NaT or NaN."""
        kind, is_filled = self.types[column], self._is_filled(column)
        if kind.startswith(("DATE", "TIMESTAMP")):
            return np.ma.filled(self._array(f"c{column}::TIMESTAMP"), np.datetime64("NaT"))
        first = self._first(column, is_filled)
        if (
            kind == "VARCHAR"
            and first
            and not re.fullmatch(f"{POINT}|{COMMA}", re.sub(r"\s", "", first[1]))
        ):
            value = self._dates(column)
            times = np.ma.filled(self._array(value), np.datetime64("NaT"))
            if np.isnat(times).any():
                self._refuse(column, f"{value} IS NULL AND {is_filled}", "{} is not a date")
            return times
        numbers = self.numbers([column])[:, 0]
        if SERIAL_DAYS[0] <= numbers.min() <= numbers.max() <= SERIAL_DAYS[1]:
            return np.asarray(SERIAL_START + np.rint(numbers * 86_400).astype("m8[s]"))
        if 1900_01_01 <= numbers.min() <= numbers.max() <= 2100_12_31:
            days = self._array(f"try_strptime({trimmed(column)}, '%Y%m%d')")
            if not np.ma.is_masked(days):
                return np.asarray(days)
        is_whole = np.abs(numbers).max() < 2**63 and (numbers == np.rint(numbers)).all()
        return numbers.astype(np.int64) if is_whole else numbers
