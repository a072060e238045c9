"""The rows of one sheet of an .xlsx workbook."""

import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from rtforesight.common.errors import InputError
from rtforesight.common.files import PathLike

_MAX_UNPACKED_BYTES = 200_000_000
_SAMPLE_ROWS = 50


def sheet_rows(path: PathLike, content: bytes, name: str | None) -> Iterator[tuple[int, list[str]]]:
    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > _MAX_UNPACKED_BYTES:
            raise InputError(f"{path} is too large: it unpacks to over {_MAX_UNPACKED_BYTES // 10**6} MB.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state a wrong size.
        tables = [
            sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible" and _is_table(sheet.values)
        ]
        if name not in book.sheetnames and (name is not None or len(tables) > 1):
            problem = "has several sheets with tables" if name is None else f"has no sheet {name!r}"
            raise InputError(f"{path} {problem}.", setting="sheet", choices=tables)
        for line, values in enumerate(book[name or (tables or book.sheetnames)[0]].values, start=1):
            yield line, ["" if value is None else str(value) for value in values]
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"{path} is not a whole .xlsx workbook. Save it again as .xlsx or CSV.") from error


def _is_table(rows: Iterable[Sequence[object]]) -> bool:
    """Whether a sheet holds more than notes."""
    return sum(sum(value is not None for value in row) > 1 for row in islice(rows, _SAMPLE_ROWS)) > 1
