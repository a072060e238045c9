"""Patients into the scene."""

from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from GAMBASPlanningLib.scene.patient_nodes import PatientNodes
from GAMBASPlanningLib.scene.patient_writing import addPatient, segmentationOf
from GAMBASPlanningLib.scene.reading import readShapes
from GAMBASPlanningLib.work import loading
from rtforesight.common.files import PathLike
from rtforesight.slicer_support.jobs import Job
from rtforesight.slicer_support.results import Results


class PatientsLogic:
    def __init__(self, scene: Any, makeRoom: Callable[[], Iterable[float]]) -> None:
        self.scene, self._makeRoom = scene, makeRoom
        self.nameMap: PathLike | None = None

    def patient(self, segmentation: Any) -> PatientNodes:
        """Its CT, position and roles, which can be set."""
        return PatientNodes(segmentation, self.nameMap)

    def sampleJob(self) -> Job:
        """Gives the segmentation of a generated patient, in place of any earlier sample."""
        results = Results(self.scene, "GAMBASPlanning.sample", "Sample patient (synthetic)")
        return Job("Making the sample", partial(loading.loadSample), partial(self._writePatient, results, "Sample"))

    def importJob(self, folder: PathLike, **choices: Any) -> Job:
        """Gives a new segmentation. `choices` are patient, structure_set, plan, ct and position."""

        def finish(loaded: loading.Loaded) -> Any:
            places = ((n, Results(self.scene, f"GAMBASPlanning.patient{n}", f"Patient {n}")) for n in count(1))
            number, results = next((n, results) for n, results in places if not results.keys())
            return self._writePatient(results, f"Patient {number}", loaded)

        return Job("Reading the folder", partial(loading.loadFolder, Path(folder).absolute(), **choices), finish)

    def linkJob(self, segmentation: Any, folder: PathLike, **choices: Any) -> Job:
        """Gives a segmentation that came by another way the plan, position and identity that its DICOM holds."""
        patient = self.patient(segmentation)
        work = partial(loading.originIn, Path(folder).absolute(), readShapes(segmentation), **choices)
        return Job("Reading the folder", work, partial(setattr, patient, "origin"), [segmentation])

    def _writePatient(self, results: Results, name: str, loaded: loading.Loaded) -> Generator[float, None, Any]:
        """Nothing is removed while the job can still be cancelled."""
        node = yield from segmentationOf(name, loaded)
        yield from self._makeRoom()
        yield from results.removeInSteps()
        yield from addPatient(results, name, node, loaded)
        return node
