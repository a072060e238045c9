"""What the text of a cell says."""

import math
import re

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' \u00a0\u202f\u2019])\d{3}(\1\d{3})*((?!\1)[,.]\d+)?")
_MINUS_SIGNS = str.maketrans("−–", "--")


def number(cell: str) -> float | None:
    """A finite number, in which a lone comma or point is the decimal mark. None for anything else."""
    text = cell.translate(_MINUS_SIGNS).removeprefix("'")
    if (grouped := _GROUPED.fullmatch(text)) and (grouped[2] or grouped[3] or grouped[1] not in ",."):
        text = text.replace(grouped[1], "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in text else None


def words(text: str) -> list[str]:
    """The words of a header, in lower case."""
    return re.findall(r"[^\W_]+", text.casefold())
