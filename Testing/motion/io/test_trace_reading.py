import contextlib
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtforesight import InputError, motion

TIME_S = np.arange(40) / 4
SI_MM = (8 * np.cos(TIME_S * 1.5)).round(2)
MIDNIGHT = datetime(2026, 3, 1, 23, 59, 55)
VXP_HEADER = (
    "[Header]\nCRC=123\nVersion=1.6\nData_layout=amplitude,phase,timestamp,validflag,ttlin,mark,ttlout\n"
    "Patient_ID=PLANTED4711\nDate=03-01-2026\nTotal_study_time=10\nSamples_per_second=25\nScale_factor=10.0\n[Data]\n"
)


def lines(row):
    return "".join(row(time, si) + "\n" for time, si in zip(TIME_S, SI_MM, strict=True))


def comma(text):
    return text.replace(".", ",")


def clock(time_s):
    return MIDNIGHT + timedelta(seconds=time_s)


CLEAN = "time_s,si_mm\n" + lines(lambda t, s: f"{t},{s}")
SAVED = {
    "semicolons": "Time (s);SI (mm)\n" + lines(lambda t, s: comma(f"{t};{s}")),
    "quoted commas": "time_s,si_mm\n" + lines(lambda t, s: comma(f'"{t}","{s}"')),
    "padded": "  time   si\n" + lines(lambda t, s: f"{t:6.2f} {s:8.2f}"),
    "spaces and commas": lines(lambda t, s: comma(f"{t} {s}")),
    "titles": "Fraction 3, field 2\n2026\nRate,4\n\nTIME_S,SI_MM\n" + lines(lambda t, s: f"{t},{s}\n") + "Mean,0.1\n",
    "a title that starts as an .mp4 does": "The free-breathing part\n" + CLEAN,
    "other order and units": "Frame\tSI [cm]\tLR [cm]\tTime [ms]\n"
    + lines(lambda t, s: f"{t * 4}\t{s / 10}\t0\t{t * 1000}"),
    "units row": "time,position\nms,cm\n" + lines(lambda t, s: f"{t * 1000},{s / 10}"),
    "camel case": "TimeMs,SiCm\n" + lines(lambda t, s: f"{t * 1000},{s / 10}"),
    "clock": "Clock,S-I (mm)\n" + lines(lambda t, s: f"{clock(t):%H:%M:%S.%f},{s}"),
    "date": "when;si\n" + lines(lambda t, s: comma(f"{clock(t):%Y-%m-%d %I:%M:%S.%f %p};{s}")),
    "no hours": "Time,SI\n" + lines(lambda t, s: f"{clock(t):%M:%S.%f},{s}"),
    "epoch": "timestamp,si\n" + lines(lambda t, s: f"{1.8e12 + t * 1000:.0f},{s}"),
    "pandas": ",time_s,si_mm\n" + lines(lambda t, s: f"{t * 4:.0f},{t},{s}"),
    "numpy": "# time_s si_mm\n" + lines(lambda t, s: f"{t:e} {s:e}"),
    "text column": "Subject,Zeit [s],Auslenkung µ [mm]\n" + lines(lambda t, s: f"A,{t},{s}"),
    "reversed": "time_s,si_mm\n" + "\n".join(CLEAN.split()[:0:-1]),
    "closing zeros": CLEAN + "0,0\n",
    "stray time": CLEAN.replace("\n5.0,", "\n0.01,"),
    "stray last time": CLEAN.replace("\n9.75,", "\n9750,"),
    "doubled row": CLEAN + CLEAN.split()[-1],
}


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8", **options):
        (tmp_path / "trace.csv").write_bytes(text.encode(encoding))
        return motion.extract(tmp_path / "trace.csv", **options)

    return from_text


def assert_clean(trace):
    np.testing.assert_allclose([trace.time_s, trace.si_mm], [TIME_S, SI_MM], atol=1e-6)


def codes(trace):
    return {notice.code for notice in trace.warnings}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_trace_as_people_save_it_equals_the_clean_one(read, name, encoding):
    assert_clean(read(SAVED[name], encoding))


def test_a_workbook_with_clock_times_equals_the_clean_trace(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Breathing"],
        [],
        [None, "Time", "SI (mm)"],
        *([None, clock(t), s] for t, s in zip(TIME_S, SI_MM, strict=True)),
    ):
        book.active.append(row)
    book.save(tmp_path / "trace.xlsx")
    assert_clean(motion.extract(tmp_path / "trace.xlsx"))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (lines(lambda t, s: f"{t} 0.1 {s} 0.2 0 0 0"), {"si_column": 3}),
        ("t,x,y,z\n" + lines(lambda t, s: f"{t},1,{s},2"), {"si_column": "Y"}),
        ("si_mm\n" + lines(lambda t, s: comma(f"{s}")), {"rate_hz": 4}),
        ("frame,si_mm\n" + lines(lambda t, s: f"{t * 4},{s}"), {"rate_hz": 4}),
        (lines(lambda t, s: f"{t * 10} {s}"), {"rate_hz": 4}),
        ("time,si\n" + lines(lambda t, s: f"{clock(t):%H:%M:%S},{s}"), {"rate_hz": 4}),
        ("time_s,si_mm\n" + lines(lambda t, s: f"{t * 1000},{s}"), {"time_unit": "ms"}),
        ("All lengths in cm\ntime,si\n" + lines(lambda t, s: f"{t},{s / 10}"), {"unit": "cm"}),
        ("time_s,si (px)\n" + lines(lambda t, s: f"{t},{s}"), {"unit": "mm"}),
    ],
)
def test_an_ambiguous_trace_names_the_setting_that_settles_it(read, text, answer):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert [refusal.value.setting] == list(answer)
    assert_clean(read(text, **answer))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(",8.0", ",8.O"), "line 2: '8.O'"),
        ("time_s,si_mm\n" + lines(lambda t, s: comma(f"{t},{s}")), "more cells than the header"),
        (CLEAN.replace("\n0.0,", "\nabout 0,"), "line 2: 'about 0'"),
        (CLEAN + CLEAN, "does not come after"),
        ("time_s,si_mm\n", "no rows of numbers"),
        ("", "is empty"),
    ],
)
def test_a_faulty_trace_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_missing_values_are_gaps_and_a_jump_in_time_is_a_pause(read):
    trace = read("time_s,si_mm\n0,\n0.25,1\n0.5,#N/A\n0.75,2\n9,NaN\n9.25,3\n")
    np.testing.assert_equal(trace.si_mm, [np.nan, 1, np.nan, 2, np.nan, 3])
    assert trace.segment.tolist() == [0, 0, 0, 0, 1, 1]


def test_vxp_gives_mm_and_gaps_and_never_the_patient(tmp_path, cli):
    flags = {2: -1, 3: -2}
    rows = [f"{si / 10:.4f},1.0,{5000 + 40 * i},{flags.get(i, 0)},0,{'Z' * (i == 5)},0\n" for i, si in enumerate(SI_MM)]
    (tmp_path / "rpm.vxp").write_text(VXP_HEADER + "".join(rows) + "0.12,1")
    run = cli(
        "motion",
        "extract",
        tmp_path / "rpm.vxp",
        "--out",
        tmp_path / "t.csv",
        "--json",
        "--picture",
        tmp_path / "t.png",
    )
    page = cli("motion", "summary", tmp_path / "rpm.vxp", "--report", tmp_path / "r.html", "--json")
    trace = motion.extract(tmp_path / "t.csv")
    np.testing.assert_allclose(
        [trace.time_s, trace.si_mm], [np.arange(40) / 25, np.where(np.arange(40) == 2, np.nan, SI_MM)]
    )
    assert {notice["code"] for notice in run.json["warnings"]} == {
        "cut_short",
        "lost_tracking",
        "non_periodic",
        "surrogate",
    }
    written = [(tmp_path / name).read_text("latin-1") for name in ("t.csv", "t.png", "r.html")]
    assert "planted4711" not in "".join([run.out, run.err, page.out, page.err, *written]).lower()


@pytest.mark.parametrize("start", [0, 9, 30, 100, 110])
@pytest.mark.parametrize("rows", ["", "0.1,1,x,0,0,,0\n"])
def test_a_damaged_vxp_is_refused_without_naming_the_patient(read, start, rows):
    with pytest.raises(InputError) as refusal:
        read(VXP_HEADER[start:] + rows)
    assert "4711" not in str(refusal.value)


def test_reading_a_trace_loads_no_image_library(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    script = (
        "import sys; from rtforesight import motion; motion.summarise(motion.extract(sys.argv[1])); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "t.csv"], text=True).split()
    assert not {"cv2", "SimpleITK", "pydicom", "openpyxl", "matplotlib"} & set(loaded)


def test_every_real_clean_trace_equals_numpys_reading(real_data):
    paths = [path for path in (real_data / "motion").rglob("*.csv") if path.parent.name != "originals"]
    assert len(paths) > 40
    for path in paths:
        trace = motion.extract(path)
        np.testing.assert_equal([trace.time_s, trace.si_mm], np.loadtxt(path, delimiter=",", skiprows=1).T)
        assert not trace.warnings


@pytest.mark.parametrize(
    ("original", "column", "clean", "repairs"),
    [
        ("*1534-LAC*", "z", "d0510__1534_NO.csv", {"stray_times", "zero_rows"}),
        ("*1541-LAC*", "z", "d0510__1541_N.csv", {"stray_times"}),
        ("4.Mean_motion_1_092.txt", 3, "p09__092.csv", set()),
        ("4.High_Complexity.txt", 3, "lungE__high_complexity.csv", set()),
    ],
)
def test_real_originals_equal_their_cleaned_copies(real_data, original, column, clean, repairs):
    trace = motion.extract(next(real_data.rglob(original)), si_column=column)
    time_s, si_mm = np.loadtxt(next(real_data.rglob(clean)), delimiter=",", skiprows=1).T
    np.testing.assert_allclose(trace.time_s, time_s, atol=0.012)
    np.testing.assert_allclose(trace.si_mm, si_mm, atol=1e-3)
    assert repairs <= codes(trace)


def test_real_straight_fills_become_gaps(real_data):
    trace = motion.extract(next(real_data.rglob("*3D_only.txt")), si_column=3)
    assert np.isnan(trace.si_mm[(trace.time_s > 35) & (trace.time_s < 290)]).all()
    assert "straight_fill" in codes(trace)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    values=st.lists(st.floats(-99, 99) | st.just(np.nan), min_size=2, max_size=30).filter(
        lambda v: np.isfinite(v).any()
    ),
    rate_hz=st.floats(1, 100),
)
def test_a_written_trace_comes_back(tmp_path_factory, values, rate_hz):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    index, si_mm = np.arange(len(values)), np.array(values)
    trace = motion.Trace(index / rate_hz, si_mm, index // 7, -si_mm, np.ones(len(index)))
    motion.write_trace(trace, path)
    back = motion.read_trace(path)
    for name in ("time_s", "si_mm", "segment", "ap_mm", "confidence"):
        np.testing.assert_allclose(getattr(back, name), getattr(trace, name), atol=1e-6)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    text=st.sampled_from([*SAVED.values(), VXP_HEADER + "0.1,1,40,0,0,,0\n0.2,1,80,0,0,,0\n"]),
    cut=st.tuples(st.integers(0, 300), st.integers(0, 900)),
    junk=st.text('0123456789,;.-:e"# \t\ns', max_size=6),
)
def test_a_damaged_trace_is_read_with_rising_times_or_refused(tmp_path_factory, text, cut, junk):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes((text[: cut[0]] + junk + text[sum(cut) :]).encode())
    with contextlib.suppress(InputError):
        assert (np.diff(motion.extract(path).time_s) > 0).all()


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    mark=st.sampled_from(",;\t"),
    cells=st.lists(st.sampled_from(["", "1", "-2.5", "3,5", "1e2", " 4", "nan", "inf", "1e30", "x"]), min_size=4),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_a_plain_table_reads_as_it_does_under_a_blank_line(tmp_path_factory, mark, cells, end):
    rows = [["time_s", "si_mm", "ap_mm"], *([str(i / 4), *cells[i : i + 2]] for i in range(len(cells) - 1))]
    path, outcomes = tmp_path_factory.getbasetemp() / "plain.csv", []
    for start in ("", "\n"):
        path.write_bytes((start + "".join(mark.join(row) + end for row in rows)).encode())
        try:
            trace = motion.read_trace(path)
            outcomes.append([trace.time_s, trace.si_mm, trace.ap_mm])
        except InputError:
            outcomes.append(None)
    np.testing.assert_equal(*outcomes)
