"""Tumour motion: extraction, forecasting and studies. Superior motion is positive."""

from typing import TYPE_CHECKING

from rtforesight.common.lazy import import_on_use

if TYPE_CHECKING:
    from .batch import extract_folder, extract_to_file
    from .breath_holds import find_breath_holds, free_breathing_iqr_mm
    from .check_picture import save_check_picture
    from .cine import Cine, Plane
    from .colour_proposal import propose_colours
    from .extraction import analyse, extract
    from .forecast_picture import save_forecast_picture
    from .forecasters.catalogue import forecaster
    from .forecasters.protocol import HORIZONS_MS, MODELS, TORCH_MODELS, Forecast, Forecaster
    from .forecasters.replay import Replay, replay
    from .gating import Gating, GatingCurve, gate, gating_curve
    from .gating_picture import save_gating_picture
    from .gating_rule import GatingRule
    from .io.cine_reading import open_cine
    from .io.kinds import input_kind
    from .io.trace_reading import read_trace
    from .io.trace_writing import write_trace
    from .prediction import predict
    from .settings import Settings
    from .study.evaluation import evaluate
    from .study.results import Evaluation
    from .summary import MotionSummary, summarise
    from .summary_report import write_summary_report
    from .synthetic.breathing import simulate_breathing
    from .synthetic.cine import write_sample_cine
    from .synthetic.video import SAMPLE_MM_PER_PIXEL, write_sample_video
    from .trace import Outlines, Trace
    from .tracking.findings import Extraction
    from .tracking.live import track_and_forecast
    from .tracking.tracker import Tracker
    from .training.cohort_training import Training, train
else:
    __getattr__, __dir__ = import_on_use(__name__, __file__)
