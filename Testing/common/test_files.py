import errno
import os
import subprocess
import sys

import pytest

from rtforesight import InputError
from rtforesight.common.files import write_whole, writing_whole


def test_a_file_of_the_same_kind_is_replaced(tmp_path):
    write_whole(tmp_path / "a.csv", b"time_s\n1", b"time_s")
    write_whole(tmp_path / "a.csv", b"time_s\n2", b"time_s")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"time_s\n2"]


def test_a_file_of_another_kind_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text("a year of measurements")
    with pytest.raises(InputError, match="holds something else"):
        write_whole(tmp_path / "a.csv", b"time_s\n2", b"time_s")
    assert (tmp_path / "a.csv").read_text() == "a year of measurements"


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "a.csv").write_text("time_s\n1")
    with pytest.raises(InputError, match="No space"), writing_whole(tmp_path / "a.csv", b"time_s") as draft:
        draft.write_text("time_")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["time_s\n1"]


def test_a_killed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "é [1].csv"
    path.write_text("time_s\n1")
    writes = (
        "import sys; from rtforesight.common.files import writing_whole\n"
        "with writing_whole(sys.argv[1], b'time_s') as draft: draft.write_text('time_'); print(flush=True); input()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", writes, path], **pipes) as process:
        process.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 2
        process.kill()
        process.communicate()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["time_s\n1"]


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (tmp_path / "key.csv").touch(0o600)
    write_whole(tmp_path / "key.csv", b"id,name")
    assert (tmp_path / "key.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_neither_read_nor_replaced(tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    with pytest.raises(InputError, match="device or pipe"):
        write_whole(tmp_path / "a.csv", b"time_s", b"time_s")


def test_the_longest_name_that_the_system_allows_can_be_written(tmp_path):
    write_whole(tmp_path / f"{'a' * 251}.csv", b"time_s")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["time_s"]


def test_two_processes_can_write_one_file_at_once(tmp_path):
    path = tmp_path / "a.csv"
    other = "import sys; from rtforesight.common.files import write_whole; write_whole(sys.argv[1], b'time_s 1')"
    with writing_whole(path, b"time_s") as draft:
        draft.write_text("time_s 2")
        subprocess.run([sys.executable, "-c", other, path], check=True)
    assert path.read_text() == "time_s 2"
