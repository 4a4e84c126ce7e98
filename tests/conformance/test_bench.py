"""`grapline bench` and `optimize --bench`. No test depends on how long anything takes."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from plugin_tools import call
from report_models import CLASSIFIER, MODULE, odd_model, report
from test_report import Rendered, valid

TENSORFLOW = ["--tensorflow", Path(tf.__file__).parent]


def test_two_models_are_measured_on_the_given_inputs(bin_dir, tmp_path):
    grapline, served, inputs = bin_dir / "grapline", tmp_path / "served", tmp_path / "inputs.npz"
    call(grapline, "optimize", MODULE, "-o", served, "--freeze", "--target=serving")
    call(grapline, "run", MODULE, "--save-inputs", inputs)
    flags = ["--json", "--threads=1", "--inputs", inputs, *TENSORFLOW]
    result = json.loads(call(grapline, "bench", MODULE, served, *flags, stdout=True))
    before, after = result["before"], result["after"]
    assert (result["schema_version"], result["threads"], result["notes"]) == (1, 1, [])
    assert {it["name"]: it["shape"] for it in result["inputs"][0]} == {
        name: list(array.shape) for name, array in np.load(inputs).items()
    }
    assert (before["skips_grappler"], after["skips_grappler"]) == (False, True)
    assert result["speedup"] == pytest.approx(
        {
            "start": before["start_seconds"] / after["start_seconds"],
            "steady": before["steady"]["median_seconds"] / after["steady"]["median_seconds"],
            "memory": before["peak_bytes"] / after["peak_bytes"],
        }
    )
    for side in (before, after):
        assert 0 < side["steady"]["p10_seconds"] <= side["steady"]["median_seconds"] <= side["steady"]["p90_seconds"]
    assert ["ReadVariableOp" in {it["op"] for it in side["ops"]} for side in (before, after)] == [True, False]


def test_one_model_gets_no_speedup_and_a_note_on_made_up_inputs(bin_dir):
    said = call(bin_dir / "grapline", "bench", CLASSIFIER, *TENSORFLOW)
    assert all(text in said for text in ("first answer", "steady run", "peak memory", "Softmax", "--inputs"))
    assert "speedup" not in said


def test_the_reports_have_the_benchmark(tmp_path):
    others = [tmp_path / "r.md", tmp_path / "r.html"]
    flags = ["--dry-run", "--bench", *TENSORFLOW, "--report", others[0], "--report", others[1]]
    speedup = valid(report(tmp_path / "r.json", CLASSIFIER, *flags))["benchmark"]["speedup"]
    for path in others:
        assert all(f"{gain:.2f}x" in Rendered(path.read_text()).text for gain in speedup.values())


def test_what_cannot_be_measured_is_named(bin_dir, tmp_path):
    grapline, odd = bin_dir / "grapline", odd_model(tmp_path)
    assert "--tensorflow" in call(grapline, "optimize", CLASSIFIER, "--dry-run", "--bench", code=2)
    assert "cannot take the first one's place" in call(grapline, "bench", CLASSIFIER, MODULE, *TENSORFLOW, code=2)
    assert "cannot be run" in call(grapline, "bench", odd, "--fetch=a|b", *TENSORFLOW, code=4)
    said = call(grapline, "optimize", odd, "-o", tmp_path / "out.pb", "--fetch=a|b", "--bench", *TENSORFLOW)
    assert "--bench measured nothing" in said and (tmp_path / "out.pb").is_file()
