"""A job on a patient, which sends the CT's voxels only if the worker lacks them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from GAMBASPlanningLib.work.kept_ct import CtReference, NotKept
from rtforesight.common.progress import Progress
from rtforesight.slicer_support.jobs import Job


class PatientJob(Job):
    """The first argument of its `work` is a `Patient`."""

    def compute(self, progress: Progress) -> Any:
        patient, *others = self.work.args
        if patient.ct:
            brief = partial(self.work.func, replace(patient, ct=CtReference.to(patient.ct)), *others)
            with suppress(NotKept):
                return Job(self.title, partial(brief, **self.work.keywords)).compute(progress)
        return super().compute(progress)
