"""CSV files that a spreadsheet opens safely."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING

from rtforesight.common.files import PathLike, write_whole

if TYPE_CHECKING:
    import numpy as np

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(
    path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[object]], *, signature: str | None = None
) -> None:
    """Writes None and NaN as empty cells. An existing file must hold `signature` (default: the first columns)."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)
    content = text.getvalue()
    # Excel reads UTF-8 only after a byte order mark.
    encoded = content.encode("ascii" if content.isascii() else "utf-8-sig")
    write_whole(path, encoded, (signature or ",".join(columns[:3])).encode())


def write_numbers(path: PathLike, columns: Mapping[str, "np.ndarray | str"], signature: bytes) -> None:
    """A long table of arrays, to six decimals, with NaN as empty cells. A word of ours fills its whole column."""
    import numpy as np

    arrays = [column for column in columns.values() if not isinstance(column, str)]
    values = np.column_stack(arrays).round(6) + 0.0  # Adding zero turns −0 into 0.
    row = ",".join(column if isinstance(column, str) else "%.12g" for column in columns.values()) + "\n"
    rows = row.encode() * len(values) % tuple(values.ravel().tolist())
    write_whole(path, ",".join(columns).encode() + b"\n" + rows.replace(b"nan", b""), signature)


def _cell(value: object) -> object:
    if isinstance(value, float) or (isinstance(value, Real) and not isinstance(value, Integral)):
        return "" if math.isnan(value) else f"{value:.12g}"
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return value
