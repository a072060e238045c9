"""What the tests of the GAMBASPlanning panel share."""

import numpy as np
import qt
import slicer
from panel_case import PanelCase

FLIP = np.array([-1, -1, 1])


class PlanningCase(PanelCase):
    module = "GAMBASPlanning"

    def setUp(self):
        qt.QSettings().remove("GAMBASPlanning")
        super().setUp()
        for widget in vars(self.ui).values():
            if widget.inherits("QLineEdit"):
                widget.clear()
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        # Rendering without a GPU would take most of the time, so it is left to `assertShows` and the pictures.
        if not self.screenshots:
            self.enterContext(slicer.util.RenderBlocker())
        self.openOnly("patientSection", "neighboursSection", "beamsSection")

    @property
    def logic(self):
        return self.panel.logic

    @property
    def status(self):
        return self.panel.status.text

    def openOnly(self, *names):
        for name, widget in vars(self.ui).items():
            if widget.inherits("ctkCollapsibleButton") or widget.inherits("ctkCollapsibleGroupBox"):
                widget.collapsed = name not in names

    def suggestForSample(self):
        self.click(self.ui.sampleButton)
        self.suggest()

    def suggestWithoutCt(self):
        self.click(self.ui.sampleButton)
        self.logic.patient(self.panel.parameters.segmentation).ct = None
        self.suggest()

    def suggest(self):
        self.click(self.ui.suggestButton)
        self.assertEqual(self.status, "")

    def importFolder(self, folder):
        with self.dialogs(folder):
            self.click(self.ui.importButton)

    def chooseSyntheticLibrary(self):
        self.choose(self.ui.libraryBox, "Built-in (synthetic patients)")

    def newLibrary(self):
        with self.dialogs(path := self.folder / "bibliothèque.sqlite"):
            self.click(self.ui.newLibraryButton)
        return path

    def column(self, table, index):
        return [table.item(row, index).text() for row in range(table.rowCount)]

    def segment(self, name):
        segmentation = self.panel.parameters.segmentation.GetSegmentation()
        return segmentation.GetSegment(segmentation.GetSegmentIdBySegmentName(name))

    def waitForNotice(self, words):
        self.waitUntil(lambda: self.ui.outdatedRow.visible and words in self.ui.outdatedLabel.text, timeout_s=20)

    def arrows(self):
        """Each drawn arrow's tip and the direction of its source, in RAS, from the model's points alone."""
        found = []
        for model in slicer.util.getNodesByClass("vtkMRMLModelNode"):
            if model.GetName().startswith("Beam "):
                points = np.unique(slicer.util.arrayFromModelPoints(model).astype(float).round(3), axis=0)
                axis = np.linalg.svd(points - points.mean(axis=0))[2][0]
                along = points @ axis
                (tip,), tail = sorted([points[along < along.min() + 0.01], points[along > along.max() - 0.01]], key=len)
                found.append((tip, axis * np.sign((tail[0] - tip) @ axis)))
        return found

    def assertShows(self, suggestion, rank=0):
        """That the tables and the views hold what the engine gives without Slicer."""
        slicer.util.forceRenderAllViews()
        neighbours, beams = suggestion.neighbours, suggestion.neighbours[rank].beams
        self.assertEqual(self.column(self.ui.neighbourTable, 0), [each.label for each in neighbours])
        self.assertEqual(self.column(self.ui.neighbourTable, 1), [f"{each.distance:.2f}" for each in neighbours])
        self.assertEqual(self.column(self.ui.beamTable, 1), [str(round(beam.gantry_deg)) for beam in beams])
        depths = [str(round(check.depth_mm)) for check in neighbours[rank].checks.beams]
        self.assertEqual(self.column(self.ui.beamTable, 3), depths)
        for (tip, source), beam in zip(self.arrows(), beams, strict=True):
            np.testing.assert_allclose(tip, FLIP * beam.isocenter_lps_mm, atol=0.01)
            np.testing.assert_allclose(source, FLIP * beam.source_direction_lps, atol=0.002)
