"""Motion extraction and tracking.

In the second table, traces are 5 and 50 minutes at 25 Hz against `numpy.loadtxt`, and folders hold 20 and 200 traces.
Videos are 1 and 10 minutes at 8 Hz against decoding them. Cines are 498 and 4,980 real frames against SimpleITK or
pydicom reading them. Samples are 10 and 100 s against reading what was written. A command's floor is a whole process.
"""

import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import SimpleITK as sitk

from benchmarks.cine_formats import dicom_frame, sagittal_image, save_dicom
from benchmarks.cine_inputs import LIVER_BOXES, VIDEO_MM_PER_PIXEL, as_video, encode, liver_frames, outlined
from benchmarks.csrt_peer import csrt
from benchmarks.timing import Growth, Ratio, command_seconds, peak_megabytes, process_seconds, seconds
from rtforesight import motion

BOX = LIVER_BOXES["KS81.mha"]
READ_TABLES = "import glob, sys, numpy; [numpy.loadtxt(p, delimiter=',', skiprows=1) for p in glob.glob(sys.argv[1])]"
READ_DICOM = "import glob, sys, pydicom; [pydicom.dcmread(p).pixel_array for p in glob.glob(sys.argv[1] + '/*')]"
READ_STACK = "import sys, SimpleITK; SimpleITK.ReadImage(sys.argv[1])"
DECODE = "import sys, cv2\nvideo = cv2.VideoCapture(sys.argv[1])\nfor _ in range(int(video.get(7))): video.read()"

Timings = Iterator[tuple[str, float, float]]
"""What was timed, its seconds, and those of its floor."""


def measure(scratch: Path, data: Path) -> Iterator[Ratio | Growth]:
    frames = liver_frames(data)
    si_mm = motion.simulate_breathing(duration_s=60, rate_hz=8).si_mm
    minute = encode("ffmpeg", scratch / "minute.ogv", outlined(as_video(frames), si_mm - np.median(si_mm)), rate_hz=8)
    yield from goals(scratch, minute, frames)
    for timings in (traces, partial(videos, minute), partial(cines, frames), samples):
        small, large = (list(timings(scratch, times)) for times in (1, 10))
        yield from (Growth(*first, *second[1:]) for first, second in zip(small, large, strict=True))


def goals(scratch: Path, minute: Path, frames: np.ndarray) -> Iterator[Ratio]:
    video = looped(minute, 6)
    ours, floor = (
        seconds(lambda: motion.extract(video, mm_per_pixel=VIDEO_MM_PER_PIXEL)),
        seconds(lambda: decode(video)),
    )
    yield Ratio("`extract` per frame, 512 × 512 Theora", ours / 2.88, "bare decoding", floor / 2.88, "ms", at_most=1.5)
    peaks = []
    for title, video in (("a minute", minute), ("an hour", looped(minute, 60))):
        command = [sys.executable, "-m", "rtforesight", "motion", "extract", video, "--out", scratch / "video.csv"]
        ours = seconds(lambda command=command: peaks.append(peak_megabytes(*command, "--mm-per-pixel", 0.68)), 1)
        yield Ratio(
            f"`motion extract`, {title} of 8 Hz video", ours, "a process that decodes it", script(DECODE, video)
        )
    yield Ratio("Memory for that hour", peaks[1], "for the minute", peaks[0], "MB", at_most=1.2)
    cine = motion.Cine.from_arrays(frames[:100], np.arange(100) / 6, motion.Plane.upright(1.818))
    ours, theirs = seconds(lambda: motion.extract(cine, box=BOX)), csrt(frames[:100], BOX, scratch)[1]
    yield Ratio("`Tracker.update`, real liver cine", 10 * ours, "OpenCV's CSRT", 10 * theirs, "ms", at_least=2)
    folder = cohort(scratch, 1000)
    ours = command_seconds("motion", "extract", folder, "--out", scratch / "out", repeats=1)
    floor = script(READ_TABLES, folder / "*.csv")
    yield Ratio("`motion extract`, a folder of 1,000 traces", ours, "a process with numpy.loadtxt", floor)


def traces(scratch: Path, times: int) -> Timings:
    path, copy = scratch / "trace.csv", scratch / "copy.csv"
    trace = motion.simulate_breathing(duration_s=300 * times, rate_hz=25, breath_holds=True)
    motion.write_trace(trace, path)
    floor = process_seconds(sys.executable, "-c", READ_TABLES, path)
    yield "`motion extract`, CSV", command_seconds("motion", "extract", path, "--out", copy), floor
    yield "`motion summary`, CSV", command_seconds("motion", "summary", path), floor
    titled = scratch / "titled.csv"
    titled.write_text("Fraction 1\n\n" + path.read_text().replace(",", ";").replace(".", ","), "utf-16")
    disc = np.hypot(*np.ogrid[-30:31, -30:31])
    yield from beside(
        lambda: load(path),
        {
            "`read_trace`": lambda: motion.read_trace(path),
            "`read_trace`, with a title and decimal commas in UTF-16": lambda: motion.read_trace(titled),
            "`write_trace`": lambda: motion.write_trace(trace, copy),
            "`extract_to_file`": lambda: motion.extract_to_file(path, copy),
            "`Trace.from_samples`": lambda: motion.Trace.from_samples(trace.time_s, trace.si_mm),
            "`Outlines.outside_fraction`": lambda: motion.Outlines(disc < 24, disc < 29, 0.68).outside_fraction(
                trace.si_mm
            ),
            "`find_breath_holds`": lambda: motion.find_breath_holds(trace),
            "`free_breathing_iqr_mm`": lambda: motion.free_breathing_iqr_mm(trace),
            "`summarise`": lambda: motion.summarise(trace),
            "`write_summary_report`": lambda: motion.write_summary_report(trace, scratch / "summary.html"),
        },
    )
    folder = cohort(scratch, 20 * times)
    work = {"`extract_folder`": lambda: motion.extract_folder(folder, scratch / "out")}
    yield from beside(lambda: [*map(load, folder.iterdir())], work)


def videos(minute: Path, scratch: Path, times: int) -> Timings:
    video, found = looped(minute, times), []
    analyse = partial(motion.analyse, video, mm_per_pixel=VIDEO_MM_PER_PIXEL, keep_outlines=True)
    yield from beside(
        lambda: decode(video),
        {
            "`propose_colours`": lambda: motion.propose_colours(video),
            "`analyse`, keeping the outlines": lambda: found.append(analyse()),
            "`save_check_picture`": lambda: motion.save_check_picture(found[0], scratch / "check.png"),
        },
    )


def cines(frames: np.ndarray, scratch: Path, times: int) -> Timings:
    frames, stack, series = np.tile(frames, (times, 1, 1)), scratch / "cine.nii", scratch / f"dicom-{times}"
    sitk.WriteImage(sagittal_image(frames, 1.818, 0.167), stack)
    for index, frame in enumerate(frames):
        save_dicom(dicom_frame(frame, 1.818, index / 6), series / f"{index}.dcm")
    extract = ("motion", "extract", "--box", *BOX, "--out", scratch / "cine.csv")
    for kind, path, reading in (("NIfTI", stack, READ_STACK), ("DICOM files", series, READ_DICOM)):
        yield f"`motion extract`, tracking {kind}", command_seconds(*extract, path, repeats=1), script(reading, path)
    cine, mask = motion.open_cine(stack), np.zeros(frames.shape[1:], bool)
    mask[BOX[1] : BOX[1] + BOX[3], BOX[0] : BOX[0] + BOX[2]] = True

    def live() -> None:
        tracker = motion.Tracker(frames[0], mask, cine.plane)
        deque(motion.track_and_forecast(cine, tracker, motion.forecaster("default", rate_hz=6)), 0)

    yield from beside(
        lambda: sitk.ReadImage(stack),
        {
            "`input_kind`, the folder of DICOM files": lambda: motion.input_kind(series),
            "`open_cine` and `Cine.frames`": lambda: deque(motion.open_cine(stack).frames(), 0),
            "`Cine.from_arrays`": lambda: motion.Cine.from_arrays(frames, np.arange(len(frames)) / 6, cine.plane),
            "`extract`, a mask for every frame": lambda: motion.extract(
                stack, mask=np.broadcast_to(mask, frames.shape)
            ),
            "`track_and_forecast`": live,
        },
    )


def samples(scratch: Path, times: int) -> Timings:
    video = scratch / "sample.mp4"
    ours = seconds(lambda: motion.write_sample_video(video, 10 * times), 2)
    yield "`write_sample_video`", ours, seconds(lambda: decode(video))
    ours = seconds(lambda: motion.write_sample_cine(scratch, 10 * times), 2)
    yield "`write_sample_cine`", ours, seconds(lambda: sitk.ReadImage(scratch / "synthetic_cine.seq.nrrd"))


def beside(floor: Callable[[], object], works: dict[str, Callable[[], object]]) -> Timings:
    floor_s = seconds(floor, 2)
    return ((what, seconds(work, 2), floor_s) for what, work in works.items())


def script(code: str, path: Path) -> float:
    return process_seconds(sys.executable, "-c", code, path, repeats=1)


def cohort(scratch: Path, count: int) -> Path:
    folder = scratch / f"cohort-{count}"
    motion.write_trace(motion.simulate_breathing(duration_s=300), folder / "0.csv")
    for index in range(1, count):
        (folder / f"{index}.csv").write_bytes((folder / "0.csv").read_bytes())
    return folder


def looped(video: Path, times: int) -> Path:
    path = video.with_stem(f"{video.stem}-{times}")
    subprocess.run(
        ["ffmpeg", "-v", "error", "-stream_loop", str(times - 1), "-i", video, "-c", "copy", path], check=True
    )
    return path


def load(path: Path) -> np.ndarray:
    return np.loadtxt(path, delimiter=",", skiprows=1)


def decode(path: Path) -> None:
    video = cv2.VideoCapture(str(path))
    for _ in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT))):
        video.read()
