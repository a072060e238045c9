"""The rows of a table that is saved as text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from itertools import islice

from rtforesight.common.errors import InputError
from rtforesight.common.files import PathLike
from rtforesight.common.table_cells import words

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SEPARATORS = "\t;|, "
_SAMPLE_LINES = 100
_LONGEST_LINE = 1_000_000
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_NUMBERS = re.compile(r"[-+]?\d+(,[\deE+-]+)?( +[-+]?\d+(,[\deE+-]+)?)+")


def text_rows(path: PathLike, content: bytes, header_words: Collection[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line. `header_words` point out the line that shows the separator."""
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.5, preemptive_behaviour=False)
    # Bytes are hardly ever valid UTF-8 by chance.
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path} is not a table of text. Save it as CSV or .xlsx.")
    file = io.StringIO(text.strip("\ufeff\x1a"), newline=None)
    separator = _separator(list(islice(file, _SAMPLE_LINES)), header_words)
    file.seek(0)
    lines = iter(partial(file.readline, _LONGEST_LINE), "")
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}, cannot be read as a table: {error}.") from error


def _separator(lines: list[str], header_words: Collection[str]) -> str:
    filled = [line[:2000].strip(" \n") for line in lines if line.strip()]
    sample = filled[len(filled) // 2 :][-20:]  # Titles stand above the middle.
    if header_words and filled:
        sample = [max(filled, key=lambda line: (len(set(header_words) & set(words(line))), -line.count(" ")))]
    # Only which marks a line holds is shown to the sniffer, because rows may be ragged and columns padded.
    marks = [{" "} if _SPACED_NUMBERS.fullmatch(line) else set(_QUOTED.sub("", line)) for line in sample]
    return _sniffed("\n".join("".join(mark for mark in _SEPARATORS if mark in held) for held in marks))


@lru_cache
def _sniffed(sample: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(sample, _SEPARATORS).delimiter
    except csv.Error:
        return ";"  # One column, in which a comma is a decimal mark.
