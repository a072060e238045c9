import json
import subprocess
import sys


def test_the_demo_runs_both_jobs_without_torch_and_leaves_pictures(tmp_path):
    out = tmp_path / "démo output"
    listing_imports = [sys.executable, "-X", "importtime", "-m", "rtforesight"]
    demo = subprocess.run([*listing_imports, "demo", "--out", out, "--json"], capture_output=True)
    result = json.loads(demo.stdout)
    assert b"torch.nn" not in demo.stderr
    assert len(result["beams"]) in (3, 4)
    assert all(each["rmse_mm"] < each["none_rmse_mm"] for each in result["errors"])
    assert sorted(path.name for path in out.glob("*.png")) == ["beams.png", "forecast.png", "outlines.png"]
