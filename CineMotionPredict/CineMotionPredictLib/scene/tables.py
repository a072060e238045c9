"""Results as read-only table nodes."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from CineMotionPredictLib.work.importing import Table
from rtforesight.common.report import shown
from rtforesight.slicer_support.charts import fillTable
from rtforesight.slicer_support.results import Results


def writeColumns(results: Results, key: str, name: str, columns: Mapping[str, ArrayLike]) -> Any:
    node = results.node(key, "vtkMRMLTableNode", name)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    fillTable(node, columns)
    return node


def writeRows(results: Results, key: str, name: str, table: Table) -> Any:
    names, rows = table
    columns = {column: [row[index] for row in rows] for index, column in enumerate(names)}
    # An empty cell makes the whole column text.
    mixed = {column: list(map(shown, cells)) for column, cells in columns.items() if None in cells}
    return writeColumns(results, key, name, columns | mixed)


def readRows(node: Any) -> Table:
    """No columns and no rows where there is no node."""
    if node is None:
        return [], []
    table = node.GetTable()
    columns = [table.GetColumn(index) for index in range(table.GetNumberOfColumns())]
    rows = [[column.GetValue(row) for column in columns] for row in range(table.GetNumberOfRows())]
    return [column.GetName() for column in columns], rows
