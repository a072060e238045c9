"""Tables as people save them: CSV, TSV, text and .xlsx, with title rows, blank rows and decimal commas."""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtforesight.common.errors import InputError
from rtforesight.common.files import PathLike
from rtforesight.common.table_cells import number, words
from rtforesight.common.table_text import text_rows
from rtforesight.common.table_workbook import sheet_rows
from rtforesight.common.table_writing import FORMULA_STARTS

MAX_BYTES = 50_000_000
MAX_ROWS = 2**20  # As in Excel.
MAX_COLUMNS = 500
MAX_CELLS = 10_000_000
_PLAIN_HEADER = re.compile(rb"[A-Za-z][\w ()\[\]]*([,;\t])[A-Za-z][\w ()\[\]]*(\1[A-Za-z][\w ()\[\]]*){0,30}\r?\n")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Record:
    """One row under a header. `record[name]` is empty where the cell or the whole column is."""

    where: str
    cells: dict[str, str]

    def __getitem__(self, name: str) -> str:
        return self.cells.get(name, "")

    def number(self, name: str) -> float | None:
        """None for an empty cell."""
        value = number(self[name])
        if value is None and self[name]:
            raise InputError(f"{self.where}: {name} is {self[name]!r}, which is not a number.")
        return value


def read_records(
    path: PathLike, columns: Mapping[str, Sequence[str]], required: Collection[str], *, sheet: str | None = None
) -> list[Record]:
    """The rows under the first header that holds every `required` column.

    `columns` maps each name to its other spellings. Case, spaces and punctuation in a header do not matter.
    """
    names = {"".join(words(spelling)): name for name, others in columns.items() for spelling in (*others, name)}
    header_words = {word for name, others in columns.items() for word in words(" ".join([name, *others]))}
    rows = read_rows(path, sheet=sheet, header_words=header_words)
    for start, header in enumerate(rows):
        found = [names.get("".join(words(cell))) for cell in header.cells]
        if any(found) and set(required) <= set(found):
            if twice := [name for name in columns if found.count(name) > 1]:
                raise InputError(f"{path}, line {header.line}: two columns give {twice[0]}. Keep one.")
            return [_record(path, found, row) for row in rows[start + 1 :] if row.cells != header.cells]
    raise InputError(f"{path} has no header row with the columns {', '.join(required or columns)}.")


def read_rows(path: PathLike, *, sheet: str | None = None, header_words: Collection[str] = ()) -> list[Row]:
    """Every row that is not blank, as trimmed text. `header_words` point out the line that shows the separator."""
    content = _content(path)
    is_workbook = content.startswith(b"PK\x03\x04")
    limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS} columns and {MAX_CELLS:,} cells"
    too_large = InputError(f"{path} is too large: the limits are {limits}.")
    if not is_workbook and content.count(b"\n") > MAX_ROWS:
        raise too_large
    rows, count = [], 0
    for line, cells in sheet_rows(path, content, sheet) if is_workbook else text_rows(path, content, header_words):
        if line > MAX_ROWS or count > MAX_CELLS or (len(cells) > MAX_COLUMNS and any(cells[MAX_COLUMNS:])):
            raise too_large
        if any(trimmed := [*map(str.strip, cells[:MAX_COLUMNS])]):
            rows.append(Row(line, trimmed))
            count += len(trimmed)
    if not rows:
        raise InputError(f"{path} is empty.")
    return rows


def read_numbers(path: PathLike) -> tuple[list[str], NDArray[np.float64]] | None:
    """The header and columns of a table as programs write it, many times sooner than `read_rows` gives them.

    None unless the first line holds names, and every other a number and then numbers or empty cells.
    """
    content = _content(path)
    if not (header := _PLAIN_HEADER.match(content)):
        return None
    mark, body = header[1], content[header.end() :].replace(b"\r\n", b"\n").rstrip(b"\n") + b"\n"
    if (count := body.count(b"\n")) >= MAX_ROWS or body.isspace():
        return None
    names = [name.strip() for name in header[0].decode().split(mark.decode())]
    if count * len(names) > MAX_CELLS or body.count(mark) != count * (len(names) - 1):
        return None
    if mark != b",":
        body = body.replace(b",", b".")
    for after in (mark, mark, b"\n"):
        body = body.replace(mark + after, mark + b"nan" + after)
    try:
        rows = np.loadtxt(io.BytesIO(body), delimiter=mark.decode(), comments=None, ndmin=2)
    except ValueError:
        return None
    return (names, rows.T) if len(rows) == count and np.isfinite(rows[:, 0]).all() else None


def _record(path: PathLike, names: Sequence[str | None], row: Row) -> Record:
    where = f"{path}, line {row.line}"
    if any(row.cells[len(names) :]):
        raise InputError(f"{where} has more cells than the header. Put quotes around a cell that holds the separator.")
    unguarded = (cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell for cell in row.cells)
    return Record(where, {name: cell for name, cell in zip(names, unguarded, strict=False) if name})


def _content(path: PathLike) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} could not be read: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large: the limit for a table is {MAX_BYTES // 10**6} MB.")
    return content
