"""Short TOML files that a clinic writes by hand."""

import tomllib
from collections.abc import Collection, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, cast

from rtforesight.common.errors import InputError
from rtforesight.common.files import PathLike

FORMAT = 1
_MAX_BYTES = 1_000_000


def read_settings(path: PathLike, keys: Collection[str]) -> dict[str, Any]:
    """The file's values. A key that is not one of `keys` is refused, so that a slip of the pen is never ignored."""
    try:
        if Path(path).stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is larger than 1 MB, so it is not a settings file.")
        values = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} could not be read: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from error
    if (version := values.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"{path} has format {version!r}, and this version of RTForesight reads format {FORMAT}.")
    refuse_unknown_keys(path, values, keys)
    return values


def refuse_unknown_keys(path: PathLike, values: Mapping[str, Any], keys: Collection[str]) -> None:
    if unknown := [key for key in values if key not in keys]:
        raise InputError(f"{path}: '{unknown[0]}' is not one of {', '.join(keys)}.")


def is_number(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= cast(float, value) <= high
