"""The whole panel: its sections, and what keeps them in step with the scene."""

from itertools import product
from typing import Any

import slicer
from slicer.i18n import tr as _

from GAMBASPlanningLib import views
from GAMBASPlanningLib.parameters import clinicFiles, forgetPatient, rememberChanges
from GAMBASPlanningLib.sections.beams import BeamsSection
from GAMBASPlanningLib.sections.dose import DoseSection
from GAMBASPlanningLib.sections.features import FeaturesSection
from GAMBASPlanningLib.sections.library import LibrarySection
from GAMBASPlanningLib.sections.many_patients import ManyPatientsSection
from GAMBASPlanningLib.sections.neighbours import NeighboursSection
from GAMBASPlanningLib.sections.own_beams import OwnBeamsSection
from GAMBASPlanningLib.sections.patient import PatientSection
from GAMBASPlanningLib.sections.review import ReviewSection
from GAMBASPlanningLib.sections.roles import RolesSection
from GAMBASPlanningLib.sections.score_map import ScoreMapSection
from GAMBASPlanningLib.sections.updating import UpdatingSection

_PATIENT_EVENTS = (
    "ModifiedEvent",
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
)


class Sections:
    def __init__(self, panel: Any) -> None:
        self._panel = panel
        self.patient, self.scoreMap = PatientSection(panel), ScoreMapSection(panel)
        others = RolesSection, NeighboursSection, BeamsSection, OwnBeamsSection, FeaturesSection, DoseSection
        last = ReviewSection, LibrarySection, ManyPatientsSection
        self._all = [UpdatingSection(panel), self.patient, self.scoreMap, *(each(panel) for each in (*others, *last))]
        self._watched: tuple[Any, Any] = None, None
        self._files: dict[str, str] = {}
        panel.logic.onChange = self._refreshUnlessBusy
        panel.settingLabels = {
            "any_plan": _("“Admit verification and photon plans”"),
            "beam_count": _("“Beams per plan”"),
            "beams": _("the beams"),
            "clinical": _("“Clinical dose”"),
            "fractions": _("the number of fractions"),
            "grid_mm": _("“Dose grid”"),
            "include_own": _("“Also offer this patient's own plans”"),
            "key": _("“Key file”"),
            "limit": _("“Extra limits”"),
            "other_targets": _("“Other targets”"),
            "tags": _("“Only with tags”"),
            "water": _("“Treat the body as water”, under More settings"),
        }

    def refresh(self) -> None:
        panel, parameters = self._panel, self._panel.parameters
        panel.logic.nameMap = parameters.nameMap
        # A reopened scene brings its own files, which are not a new choice.
        before, self._files = self._files, clinicFiles(parameters)
        rememberChanges(before, self._files)
        self._follow(parameters.segmentation)
        panel.ui.patientSection.parent().enabled = not panel.busy
        for section in self._all:
            section.refresh()

    def forget(self) -> None:
        self._panel.removeObservers(self._refreshSoon)
        self._watched, self._files = (None, None), {}
        for section in self._all:
            section.forget()
            section.forgetPatient()

    def _follow(self, segmentation: Any) -> None:
        panel, previous = self._panel, self._watched[0]
        if (nodes := (segmentation, segmentation and self.patient.patient.ct)) != self._watched:
            self._watched = nodes
            panel.removeObservers(self._refreshSoon)
            panel.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeRemovedEvent, self._refreshSoon)
            for node, event in product(filter(None, nodes), _PATIENT_EVENTS):
                panel.addObserver(node, event, self._refreshSoon)
        if previous not in (None, segmentation):
            forgetPatient(panel.parameters)
            for section in self._all:
                section.forgetPatient()
            if not panel.busy:
                panel.status.clear()
                if segmentation:
                    views.showPatient(self.patient.patient, previous)

    def _refreshUnlessBusy(self) -> None:
        """The end of a job refreshes anyway."""
        if not self._panel.busy:
            self._panel.refreshIfReady()

    def _refreshSoon(self, *event: object) -> None:
        """A dose goes as soon as its patient is edited, in whichever module, so that no saved scene has a stale one."""
        if self._panel.parent.isEntered or self._panel.logic.dose.shown.volumeNode:
            self._panel.refreshSoon()
