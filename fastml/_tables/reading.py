"""Opens a text table or a Parquet file."""

import codecs
import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from fastml._runtime.checks import check_choice
from fastml._runtime.files import PathLike, local, reading
from fastml._tables.database import Database, database
from fastml._tables.layout import SPACES, Layout, Row, find_layout, records
from fastml._tables.plain import open_plain
from fastml._tables.table import Table, trimmed

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

CHUNK_BYTES = 1 << 20
SAMPLE_LINES, SAMPLE_BYTES = 300, 4 << 20
MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = 20_000
MAX_CHECKED_COLUMNS = 100  # for stray quotes. In a wider table, they spoil a number or an id
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _line_at(path: Path, position: int) -> int:
    """Return the line that a byte is in, from 1."""
    with open(path, "rb") as file:
        sizes = (min(CHUNK_BYTES, position - i) for i in range(0, position, CHUNK_BYTES))
        return 1 + sum(file.read(size).count(b"\n") for size in sizes)


def _copy(path: PathLike, copy: Path, encoding: str) -> bool:
    """Copy text as plain UTF-8 with \\n after each line, or Parquet as it is. Tell which it was."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    with reading(path) as source, open(copy, "wb") as target:
        first = source.read(CHUNK_BYTES)
        chunks = itertools.chain([first], iter(lambda: source.read(CHUNK_BYTES), b""), [b""])
        if first.startswith(WORKBOOKS):
            raise ValueError("it is a workbook or a zip file; save the table as CSV")
        if first.startswith(b"%%MatrixMarket"):
            raise ValueError("it is a Matrix Market file; read it with scipy.io.mmread")
        if first.startswith(b"\x93NUMPY"):
            raise ValueError("it is a NumPy array, and no table; an array must be a plain file")
        if first.startswith(b"PAR1") and b"\0" in first:
            target.writelines(chunks)
            return False

        def line() -> int:
            target.flush()
            return _line_at(copy, target.tell())

        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        for chunk in chunks:
            is_ready = is_utf8 and decoder.getstate() == (b"", 0) and chunk.isascii()
            if is_ready and b"\r" not in chunk and b"\0" not in chunk:
                target.write(chunk)
                continue
            try:
                text = decoder.decode(chunk, not chunk)
            except UnicodeError as error:
                above = getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
                raise ValueError(
                    f"line {line() + above} is not {encoding} text; pass its encoding, such as "
                    "latin-1, cp1252, utf-16 or gb18030"
                ) from None
            if "\0" in text:
                at = line() + text[: text.index("\0")].count("\n")
                raise ValueError(f"line {at} has a zero byte; if it is text, pass its encoding")
            target.write((text if target.tell() else text.lstrip("\ufeff")).encode())
    return True


def _first_lines(copy: Path) -> list[str]:
    with open(copy, encoding="utf-8") as file:
        sample, n_filled, size = [], 0, 0
        while line := file.readline(MAX_LINE_BYTES):
            sample.append(line)
            n_filled, size = n_filled + bool(line.strip(",;\t \n")), size + len(line)
            if n_filled == SAMPLE_LINES or (size > SAMPLE_BYTES and n_filled > 2):
                break
    return sample


def _body(copy: Path, layout: Layout) -> Path:
    """Return a file of the rows alone, where DuckDB could not count the lines above them."""
    body = copy.with_name("body")
    with open(copy, encoding="utf-8") as source, open(body, "w", encoding="utf-8") as target:
        lines = itertools.islice(source, layout.n_skipped, None)
        if layout.delimiter == SPACES:
            lines = (" ".join(line.split()) + "\n" for line in lines)  # type: ignore[assignment]
        target.writelines(lines)
    return body


def _load(connection: "Connection", copy: Path, layout: Layout) -> tuple[str, str]:
    """Make the table `cells`, and return the quote and the escape that it took."""
    is_plain = layout.n_skipped <= (layout.names is not None) and layout.delimiter != SPACES
    source, offset = (copy, 0) if is_plain else (_body(copy, layout), layout.n_skipped)
    columns = {f"c{i}": "VARCHAR" for i in range(layout.width)}
    # Book-Crossing escapes a quote with a backslash, and many tab-separated files have no quoting.
    dialects = [('"', '"'), ('"', "\\")] + [("", "")] * (layout.delimiter not in ",;")
    # Two stray quotes make one cell of all the rows between them.
    has_rows = (
        "FROM cells WHERE "
        + " OR ".join(
            f"contains({name}, chr(10)) AND len(split({name}, $1)) >= {layout.width}"
            for name in columns
        )
        if layout.width <= MAX_CHECKED_COLUMNS
        else "SELECT 1 WHERE $1 IS NULL"
    )
    # Trimming is slow, and a row that starts with a visible ASCII character needs none.
    texts = ", ".join(map(trimmed, range(layout.width)))
    is_filled = f"if(c0 BETWEEN '!' AND '~', true, coalesce({texts}) IS NOT NULL)"
    faults = []
    for quote, escape in dialects:
        connection.execute(
            f"""DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans;
            CREATE OR REPLACE TABLE cells AS SELECT * FROM read_csv(?, auto_detect = false,
                header = false, delim = ?, quote = ?, escape = ?, skip = ?, columns = {columns},
                new_line = '\\n', store_rejects = true, max_line_size = {MAX_LINE_BYTES},
                compression = 'none')
            WHERE {is_filled}""",
            [str(source), layout.delimiter, quote, escape, layout.n_skipped - offset],
        )
        fault = connection.execute(
            r"""SELECT line_byte_position, error_type, csv_line FROM reject_errors
            WHERE NOT regexp_full_match(csv_line, '[\s,;|"]*') ORDER BY 1 LIMIT 1"""
        ).fetchone()
        if fault:
            faults.append(fault)
        elif not (
            quote
            and len(dialects) > 2
            and connection.execute(has_rows, [layout.delimiter]).fetchone()
        ):
            break
    else:
        position, kind, text = faults[0]
        why = (
            f"does not have {layout.width} columns"
            if "COLUMNS" in kind
            else "has a quote that does not close"
        )
        line = offset + _line_at(source, position)
        raise ValueError(f"line {line} {why}: {text.strip()!r:.80}")
    return quote, escape


def _place(copy: Path, layout: Layout, quote: str, escape: str, row: int) -> str:
    with open(copy, encoding="utf-8") as file:
        lines = itertools.islice(file, layout.n_skipped, None)
        lines = (line.replace('\\"', "") for line in lines) if escape == "\\" else lines  # type: ignore[assignment]
        found = next(
            itertools.islice(records(lines, layout.delimiter, bool(quote)), row, None), None
        )
    return f"line {layout.n_skipped + found.line}" if found else f"row {row + 1}"


def _load_parquet(connection: "Connection", copy: Path) -> tuple[Row, list[str]]:
    described = connection.execute("DESCRIBE FROM read_parquet(?)", [str(copy)]).fetchall()
    columns = ", ".join(f"#{i + 1} AS c{i}" for i in range(len(described)))
    connection.execute(f"CREATE TABLE cells AS SELECT {columns} FROM read_parquet(?)", [str(copy)])
    return [row[0] for row in described], [row[1] for row in described]


@contextmanager
def open_table(
    path: PathLike,
    is_known: Callable[[Row], bool],
    *,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    within: Database | None = None,
) -> Iterator[Table]:
    """Yield a file's table, and name the file in any error. `is_known` tells a header by its names.

    Every cell of a text file is read as text, because a type guessed from the first rows would
    change later ones. A table that is opened `within` a database lasts as long as that does.
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if delimiter is not None and not re.fullmatch(r'[^"\r\n]{1,4}', delimiter):
        raise ValueError(
            f"delimiter must be one to four characters, and no quote, not {delimiter!r}"
        )
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError as error:
        raise ValueError(str(error)) from None
    with nullcontext(within) if within else database() as own:
        copy, plain = own.folder / "table", None

        @cache
        def loaded() -> "Connection":
            if plain:
                _load(own.connection, copy, layout)
            return own.connection

        try:
            if _copy(path, copy, encoding):
                layout = find_layout(_first_lines(copy), delimiter, header, is_known)
                if layout.width > MAX_COLUMNS:
                    raise ValueError(
                        f"it has {layout.width:,} columns, and the limit is {MAX_COLUMNS:,}"
                    )
                plain, types = open_plain(copy, layout), ["VARCHAR"] * layout.width
                quote, escape = ("", "") if plain else _load(own.connection, copy, layout)
                place: Callable[[int], str] = partial(_place, copy, layout, quote, escape)
                names, sample, delimiter = layout.names, layout.sample, layout.delimiter
                n_titles = layout.n_titles
            else:
                names, types = _load_parquet(own.connection, copy)
                rows = own.connection.execute(
                    f"SELECT COLUMNS(*)::VARCHAR FROM cells LIMIT {SAMPLE_LINES}"
                )
                sample = [[cell or "" for cell in row] for row in rows.fetchall()]
                place, delimiter, n_titles = "row {} (from 0)".format, None, 0
            if not sample:
                raise ValueError("it has no rows")
            yield Table(
                loaded,
                plain,
                types,
                names,
                sample,
                place,
                decimal,
                dayfirst,
                delimiter,
                n_titles,
            )
        except Exception as error:
            if not isinstance(error, (ValueError, *own.errors)):
                raise
            reason = str(error).partition("\n")[0].replace(str(copy), local(path))
            raise ValueError(f"cannot read {local(path)}: {reason}") from None
