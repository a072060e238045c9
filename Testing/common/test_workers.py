import math
import os
import subprocess
import sys

import numpy as np
import pytest

from rtforesight import Cancelled, InputError
from rtforesight.common.files import check_replaceable
from rtforesight.common.workers import Worker, on_all_cores

JOBS = """
import time
from rtforesight import InputError

def count(progress):
    print("chatter that must not reach the pipe")
    progress(0.5, "half")
    return 7

def hang(progress):
    progress(0.1, "started")
    time.sleep(600)

def refuse():
    raise InputError("Two targets.", setting="target", choices=["A", "B"])
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    (tmp_path / "worker_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return __import__("worker_jobs")


def test_results_progress_and_choices_come_back(jobs):
    seen = []
    with Worker() as worker:
        assert worker.call(jobs.count, progress=lambda *report: seen.append(report)) == 7
        with pytest.raises(InputError) as refusal:
            worker.call(jobs.refuse)
        assert worker.call(os.getpid) != os.getpid()
    assert (0.5, "half") in seen
    assert (refusal.value.setting, refusal.value.choices) == ("target", ("A", "B"))


def test_a_silent_step_can_be_cancelled(jobs):
    def cancel_once_started(fraction, message):
        if message == "started":
            raise Cancelled

    worker = Worker()
    with pytest.raises(Cancelled):
        worker.call(jobs.hang, progress=cancel_once_started)
    assert not worker.alive


def test_a_worker_that_dies_gives_an_error():
    with Worker() as worker, pytest.raises(InputError, match="stopped early"):
        worker.call(os._exit, 3)


def test_one_refused_item_does_not_stop_the_rest(tmp_path):
    outcomes = dict(on_all_cores(check_replaceable, [tmp_path, tmp_path / "new"], processes=2))
    assert isinstance(outcomes[tmp_path], InputError)
    assert outcomes[tmp_path / "new"] is None


def test_a_script_with_no_main_guard_can_use_all_cores(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import math; from rtforesight.common.workers import on_all_cores\n"
        "print(sum(root for _, root in on_all_cores(math.sqrt, range(9), processes=2)))"
    )
    assert float(subprocess.check_output([sys.executable, script])) == pytest.approx(sum(map(math.sqrt, range(9))))


def test_arrays_of_any_layout_arrive_whole():
    block = np.arange(24.0).reshape(2, 3, 4)
    with Worker() as worker:
        for array in (block, block.T, block[:, ::2], np.empty((0, 3))):
            np.testing.assert_array_equal(worker.call(np.negative, array), -array)


def test_what_a_library_prints_in_a_worker_reaches_no_log(capfd):
    with Worker() as worker:
        assert worker.call(os.write, 2, b"cannot read /patients/Quux") == 26
    assert "Quux" not in capfd.readouterr().err
