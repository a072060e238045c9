"""Dose, by clicking. The grid is coarse, to be quick."""

import csv
from unittest import mock

import numpy as np
import slicer
from planning_case import PlanningCase


def washOn():
    return slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode().GetForegroundVolumeID() is not None


class PlanningDose(PlanningCase):
    def setUp(self):
        super().setUp()
        self.ensurePackages("pyRadPlan", "jinja2", "matplotlib")
        self.suggestForSample()
        self.ui.gridSpin.value = 0 if self.screenshots else 5
        self.openOnly("doseSection")

    def test_a_plan_is_cancelled_made_saved_checked_and_reopened(self):
        ui = self.ui
        with mock.patch("rtforesight.slicer_support.packages.missingModules", list), self.dialogs("Cancel"):
            self.click(ui.autoplanButton)
        self.assertIn("Nothing was installed", self.status)
        self.click(ui.autoplanButton, wait=False)
        self.waitUntil(lambda: self.panel.status.ui.progressBar.value > 0)
        self.screenshot("planning-progress")
        self.click(self.panel.status.ui.cancelButton)
        self.assertIsNone(self.logic.dose.shown.volumeNode)

        ui.limitsEdit.text, ui.robustnessCheck.checked = "Brainstem:max=50,5, Cochlea:mean=30", True
        self.click(ui.autoplanButton)
        self.assertEqual(self.status, "")
        self.assertIn("generic", ui.doseLabel.text)
        self.assertIn("50.50", self.column(ui.goalTable, 2))
        dose, chart = self.logic.dose.shown.volumeNode, self.logic.dose.shown.chartNode
        dose.GetRASToIJKMatrix(toIndex := slicer.util.vtkMatrixFromArray(np.eye(4)))
        i, j, k, _ = np.rint(toIndex.MultiplyPoint([*self.arrows()[0][0], 1])).astype(int)
        self.assertAlmostEqual(slicer.util.arrayFromVolume(dose)[k, j, i], 54, delta=4)
        columns = [chart.GetNthPlotSeriesNode(n).GetYColumnName() for n in range(chart.GetNumberOfPlotSeriesNodes())]
        self.assertTrue({"PTV %", "PTV low %", "PTV high %"} <= set(columns))
        self.assertTrue(washOn())
        self.screenshot("planning-dose")
        self.waitUntil(lambda: ui.doseLabel.y >= ui.goalTable.y + ui.goalTable.height, timeout_s=20)

        ui.fractionsSpin.value = 5
        self.assertTrue(ui.staleDoseLabel.visible)
        ui.fractionsSpin.value = 0
        self.assertFalse(ui.staleDoseLabel.visible)

        ui.gantrySlider.value += 20
        self.assertFalse(washOn())
        self.assertIn("other beams", ui.doseLabel.text)
        self.choose(ui.planBox, ui.planBox.currentText)
        self.assertTrue(washOn())

        (out := self.folder / "dose calculée").mkdir()
        with self.dialogs(out):
            self.click(ui.saveDoseButton)
        with self.dialogs(out / "rtdose.dcm"):
            self.click(ui.clinicalDoseButton)
        ui.toleranceSpin.value = 4
        self.click(ui.checkPlanButton)
        self.assertAlmostEqual(self.logic.dose.outcome.result.tolerance_gy, 0.04 * 54)
        self.assertEqual(set(self.column(ui.doseTable, 5)), {"similar"})
        self.assertFalse(self.logic.workup.beamNodes()[0].GetDisplayVisibility())
        self.screenshot("planning-check")
        self.choose(ui.planBox, ui.planBox.itemText(1))
        self.assertTrue(self.logic.workup.beamNodes()[0].GetDisplayVisibility())

        goals = self.column(ui.goalTable, 3)
        self.saveAndReopen()
        self.waitUntil(lambda: self.logic.workup and not self.panel.busy)
        self.assertEqual(self.column(ui.goalTable, 3), goals)
        self.assertTrue(washOn())

        slicer.util.selectModule("Welcome")
        self.panel.parameters.segmentation.GetSegmentation().RemoveSegment(self.segment("Eye_L"))
        self.waitUntil(lambda: self.logic.dose.shown.volumeNode is None, timeout_s=20)

    def test_each_setting_reaches_the_plan(self):
        ui = self.ui
        files = {
            "protocol": ("limites.toml", "format = 1\n[limits]\nBrainstem = { max = 41 }\n"),
            "huTable": ("hu.csv", "hu,rsp\n-1000,0\n0,2\n2000,3\n"),
            "beamData": ("salle.mat", "not a machine"),
        }
        for name, (fileName, text) in files.items():
            (path := self.folder / fileName).write_text(text)
            with self.dialogs(path):
                self.click(getattr(ui, f"{name}Button"))
        ui.otherTargetsEdit.text, ui.marginSpin.value = "Cochlea_L=20,5", 0
        self.logic.workup.useBeams(self.logic.workup.beams[:1])
        self.click(ui.autoplanButton)
        self.assertIn("HU table is wrong", self.status)
        self.click(ui.waterCheck)
        self.click(ui.autoplanButton)
        self.assertIn("salle.mat is not", self.status)
        ui.beamDataEdit.text = ""
        self.click(ui.autoplanButton)
        self.assertIn("20.5 Gy RBE to Cochlea_L", ui.doseLabel.text)
        self.assertIn("taken as water", ui.doseLabel.text)
        self.assertIn("41.00", self.column(ui.goalTable, 2))

    def test_arrangements_are_compared_and_reviewed_blind(self):
        ui = self.ui
        ui.countSpin.value, ui.ownBeamsEdit.text = 1, "90/0"
        self.suggest()
        self.click(ui.comparePlansButton)
        self.assertEqual(ui.doseTable.rowCount, 3)
        self.screenshot("planning-compare")
        self.choose(ui.planBox, ui.planBox.itemText(ui.planBox.findData("The planner's own beams")))
        self.assertEqual(self.column(ui.beamTable, 1), ["90"])
        self.assertEqual(self.logic.workup.description, "The planner's own beams")
        nearest = self.logic.workup.suggestion.origin_of(self.logic.workup.neighbour)
        self.assertIn("synthetic_library", [each.code for each in self.logic.dose.outcome.views[nearest].warnings])
        own = self.logic.dose.outcome.result.plans["The planner's own beams"]
        self.assertIn(f"{own.evaluation.dvhs[0].d95_gy:.2f}", self.column(ui.goalTable, 3))

        ui.reviewFolderEdit.text, ui.reviewKeyEdit.text = str(self.folder / "revue"), str(self.folder / "clé.csv")
        self.click(ui.exportReviewButton)
        self.assertIn("R001", self.status)
        sheet = self.folder / "revue" / "R001" / "scores.csv"
        header, *rows = csv.reader(sheet.read_text("utf-8").splitlines())
        filled = [[*row[:2], "5", str(rank), ""] for rank, row in enumerate(rows, 1)]
        sheet.write_text("\n".join(map(",".join, [header, *filled])))
        self.click(ui.scoreReviewButton)
        self.assertEqual(self.column(ui.reviewTable, 2), ["1", "1", "1"])
        acceptance = ui.reviewTable.horizontalHeaderItem(1).text()
        self.choose(ui.reviewBox, ui.reviewBox.itemText(1))
        self.assertNotEqual(ui.reviewTable.horizontalHeaderItem(1).text(), acceptance)
        self.screenshot("planning-review")

        self.choose(ui.metricBox, "random")
        self.suggest()
        self.click(ui.exportReviewButton)
        self.assertIn("cannot itself be a random one", self.status)
