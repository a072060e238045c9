"""Where a search keeps its trials."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from rtforesight.common.errors import InputError, needs_extra
from rtforesight.common.files import check_replaceable

with needs_extra("train"):
    from optuna.exceptions import StorageInternalError
    from optuna.storages import RDBStorage
    from sqlalchemy.exc import SQLAlchemyError

STORAGE_ERRORS = (SQLAlchemyError, StorageInternalError, sqlite3.Error)
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table'"


def open_storage(storage: str) -> RDBStorage:
    """An SQLite file, which is made if it is not there, or a database URL."""
    if "://" in (storage := storage.removeprefix("sqlite:///")):
        try:
            return RDBStorage(storage)
        except ImportError as error:
            raise InputError(f"This database needs a driver: {error.__cause__ or error}.", setting="storage") from error
    check_replaceable(storage, b"SQLite format 3")
    Path(storage).parent.mkdir(parents=True, exist_ok=True)
    connect = partial(sqlite3.connect, Path(storage).resolve(), timeout=60)
    with closing(connect()) as database:
        if not database.execute(_TABLES).fetchall():
            _create_tables(database)
        if ("studies",) not in database.execute(_TABLES).fetchall():
            raise InputError(f"{storage} is a database of something else.", setting="storage")
    # A URL would misread a path with % or ? in it.
    return RDBStorage("sqlite://", {"creator": connect})


def _create_tables(database: sqlite3.Connection) -> None:
    """In one transaction. Optuna makes them one by one, and cannot mend what a kill leaves between two."""
    with closing(sqlite3.connect(":memory:")) as template:
        RDBStorage("sqlite://", {"creator": lambda: template}).remove_session()
        script = "\n".join(template.iterdump()).replace("BEGIN TRANSACTION", "BEGIN IMMEDIATE")
    try:
        database.executescript(script)
    except sqlite3.OperationalError:
        database.rollback()
        # Another worker may have been first.
        if not database.execute(_TABLES).fetchall():
            raise
