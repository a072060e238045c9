import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtforesight import InputError, motion


@pytest.mark.parametrize("model", motion.MODELS)
def test_changing_the_future_changes_no_earlier_forecast(model):
    # The online models begin to learn at about sample 82.
    trace = motion.simulate_breathing(seed=1, duration_s=22.5)
    si_mm, time_s, cut = trace.si_mm.copy(), trace.time_s.copy(), 86
    si_mm[cut:] = 40 - 3 * si_mm[cut:]
    time_s[cut:] += 0.1
    first, second = (motion.predict(t, model) for t in (trace, motion.Trace.from_samples(time_s, si_mm)))
    for name in ("forecast_mm", "low_mm", "high_mm", "irregular"):
        np.testing.assert_array_equal(getattr(first, name)[:cut], getattr(second, name)[:cut])
    assert (first.forecast_mm[cut] != second.forecast_mm[cut]).all()


def eventful_trace(rate_hz, duration_s):
    """With holds, jitter, dropped samples, a long gap, an announced pause, a couch shift and a glitch."""
    trace, random = motion.simulate_breathing(3, duration_s, rate_hz, breath_holds=True), np.random.default_rng(0)
    count = len(trace)
    si_mm = np.where(random.random(count) < 0.05, np.nan, trace.si_mm)
    si_mm[:2] = si_mm[count // 5 : count // 5 + 3 * rate_hz] = np.nan
    si_mm[count // 3 :] += 80
    si_mm[count // 2] += 300
    time_s = trace.time_s + (np.arange(count) > 30) * random.uniform(0, 0.3 / rate_hz, count)
    return motion.Trace(time_s, si_mm, (np.arange(count) > 0.7 * count).astype(int))


@pytest.mark.parametrize(
    ("model", "rate_hz", "duration_s"),
    [
        ("default", 4, 330),
        ("default", 25, 30),
        ("default", 1, 150),
        ("none", 4, 100),
        ("offline-lr", 8, 60),
        ("online-lr", 8, 80),
        ("offline-lstm", 4, 40),
    ],
)
def test_a_replay_gives_what_live_updates_give(model, rate_hz, duration_s):
    trace, forecaster = eventful_trace(rate_hz, duration_s), motion.forecaster(model, rate_hz, [200, 500, 750])
    # With only the public methods, as a user's own forecaster has, it is replayed one sample at a time.
    plain = SimpleNamespace(**{key: getattr(forecaster, key) for key in ("horizons_ms", "update", "pause", "reset")})
    in_blocks, live = motion.replay(trace, forecaster), motion.replay(trace, plain)
    for name in ("forecast_mm", "low_mm", "high_mm", "irregular"):
        np.testing.assert_allclose(getattr(in_blocks, name), getattr(live, name), rtol=0, atol=1e-3)


@pytest.mark.parametrize("model", ["default", "online-lr"])
@pytest.mark.parametrize("cut", [40, 97, 171, 250])
def test_not_even_rounding_depends_on_later_samples_or_on_where_the_trace_ends(model, cut):
    trace = eventful_trace(4, 80)
    later = np.arange(len(trace)) >= cut
    changed = motion.Trace(trace.time_s + 0.2 * later, np.where(later, 500 - trace.si_mm, trace.si_mm), trace.segment)
    ended = motion.Trace(trace.time_s[:cut], trace.si_mm[:cut], trace.segment[:cut])
    first, *others = (motion.predict(t, model) for t in (trace, changed, ended))
    for other, name in itertools.product(others, ("forecast_mm", "low_mm", "high_mm", "irregular")):
        np.testing.assert_array_equal(getattr(first, name)[:cut], getattr(other, name)[:cut])


@pytest.mark.parametrize("model", ["default", "none"])
def test_the_interval_holds_from_the_first_sample(model):
    openings = [motion.predict(motion.simulate_breathing(seed, 3), model) for seed in range(30)]
    covered = np.array([(r.low_mm <= r.actual_mm) & (r.actual_mm <= r.high_mm) for r in openings])
    assert covered[:, 0].mean() > 0.75
    assert covered[:, :8].mean() > 0.8


def test_sparse_first_samples_do_not_make_a_trace_too_slow():
    time_s = np.append(np.arange(0, 45, 1.5), np.arange(45, 100, 0.25))
    assert motion.predict(motion.Trace.from_samples(time_s, np.sin(time_s))).errors()[0].count


def test_the_paper_protocol_does_read_the_future_and_says_so():
    trace = motion.simulate_breathing(duration_s=40)
    changed = motion.Trace.from_samples(trace.time_s, np.where(trace.time_s < 35, trace.si_mm, 50))
    first, second = (motion.predict(t, "offline-lr", protocol="paper") for t in (trace, changed))
    assert (first.forecast_mm[100] != second.forecast_mm[100]).all()
    assert "paper-protocol" in [warning.code for warning in first.warnings]


def test_a_dropped_sample_is_forecast_from_the_one_before():
    trace = motion.simulate_breathing(duration_s=20)
    forecaster = motion.forecaster()
    last = motion.replay(trace, forecaster).forecast_mm[-1]
    dropped = forecaster.update(20, math.nan)
    assert dropped.si_mm[:2] == pytest.approx(last[1:])
    assert not dropped.irregular
    assert forecaster.update(21, math.nan).irregular


def test_nothing_is_forecast_before_the_first_measurement():
    forecast = motion.forecaster().update(0, math.nan)
    assert np.isnan(forecast.si_mm).all()
    assert forecast.irregular


def test_time_may_go_back_only_after_a_pause():
    forecaster = motion.forecaster("none")
    forecaster.update(5, 1)
    with pytest.raises(InputError, match="must increase"):
        forecaster.update(5, 2)
    forecaster.pause()
    assert forecaster.update(0, 3).si_mm == (3, 3, 3)


@pytest.mark.parametrize("model", ["default", "online-lr"])
def test_a_pause_keeps_what_was_learnt_and_a_reset_does_not(model):
    time_s = np.arange(280) / 4
    si_mm = 6 * np.sin(1.5 * time_s) + 3 * np.sin(3 * time_s + 1)
    before, after = (motion.Trace.from_samples(time_s[rows], si_mm[rows]) for rows in (slice(200), slice(230, 280)))
    paused = motion.Trace(
        *(np.append(vars(before)[k], vars(after)[k]) for k in ("time_s", "si_mm")), np.repeat([0, 1], [200, 50])
    )
    forecaster = motion.forecaster(model)
    kept, fresh = motion.replay(paused, forecaster), motion.replay(after, forecaster)
    kept_mm, fresh_mm = (np.nanmean(np.abs(r.forecast_mm - r.actual_mm)[-30:]) for r in (kept, fresh))
    assert kept_mm < 0.7 * fresh_mm
    np.testing.assert_array_equal(fresh.forecast_mm, motion.replay(after, motion.forecaster(model)).forecast_mm)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("lstm",), "neither a model"),
        (("default", 100), "1 to 30"),
        (("default", math.nan), "1 to 30"),
        (("default", 4, [1500]), "1000 ms"),
        (("default", 4, [0.5]), "whole milliseconds"),
        (("online-lr", 4, [900]), "up to 750"),
    ],
)
def test_what_no_model_can_do_is_refused(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        motion.forecaster(*arguments)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0.001, 5), st.floats(allow_nan=True)), max_size=40))
def test_any_stream_gives_ordered_finite_intervals(samples):
    forecaster, time_s = motion.forecaster(), 0
    forecaster.update(time_s, 0)
    for step_s, si_mm in samples:
        forecast = forecaster.update(time_s := time_s + step_s, si_mm)
        bounds = np.array([forecast.low_mm, forecast.si_mm, forecast.high_mm])
        assert np.isfinite(bounds).all()
        assert (np.diff(bounds, axis=0) >= 0).all()
