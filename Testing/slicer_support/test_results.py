import numpy as np
import pytest

slicer = pytest.importorskip("slicer")

from rtforesight.slicer_support.coordinates import rasFromLps, rasFromLpsMatrix  # noqa: E402
from rtforesight.slicer_support.results import Results  # noqa: E402
from rtforesight.slicer_support.table_nodes import fillTable, numberColumns  # noqa: E402


@pytest.fixture
def results():
    return Results(slicer.vtkMRMLScene(), "Test.results", "Results")


def test_asking_again_gives_the_same_node_in_the_folder(results):
    node = results.node("beam.1", "vtkMRMLModelNode", "First")
    assert results.node("beam.1", "vtkMRMLModelNode", "Second") is node
    hierarchy = results.scene.GetSubjectHierarchyNode()
    assert hierarchy.GetItemName(hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node))) == "Results"


def test_removing_leaves_no_node_and_no_folder(results):
    hierarchy = results.scene.GetSubjectHierarchyNode()
    before = results.scene.GetNumberOfNodes()
    results.node("beam.1", "vtkMRMLModelNode", "Beam")
    results.remove()
    assert results.scene.GetNumberOfNodes() == before
    assert hierarchy.GetNumberOfItemChildren(hierarchy.GetSceneItemID()) == 0


def test_removing_spares_other_keys_and_a_users_copy(results):
    for key in ("beam.1", "beam.2", "overlay"):
        results.node(key, "vtkMRMLTableNode", key)
    copy = results.scene.AddNewNodeByClass("vtkMRMLTableNode")
    copy.Copy(results.find("beam.1"))
    results.remove("beam.", keep=["beam.2"])
    assert results.keys() == ["beam.2", "overlay"]
    assert results.scene.IsNodePresent(copy)


def test_a_table_takes_numbers_and_text_and_replaces_what_it_held(results):
    table = results.node("table", "vtkMRMLTableNode", "Table")
    fillTable(table, {"old": [1, 2, 3]})
    fillTable(table, {"model": ["a", "b"], "error": [0.5, np.nan]})
    assert table.GetCellText(1, 0) == "b"
    np.testing.assert_equal(numberColumns(table), {"error": [0.5, np.nan]})


def test_left_posterior_superior_becomes_right_anterior_superior():
    to_lps = np.array([[0, 2, 0, 10], [3, 0, 0, 20], [0, 0, 4, 30], [0, 0, 0, 1]])
    assert list(rasFromLps([12, 23, 34])) == [-12, -23, 34]
    assert list(rasFromLpsMatrix(to_lps) @ [1, 1, 1, 1]) == [-12, -23, 34, 1]
