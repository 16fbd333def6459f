import csv
import json

import numpy as np
import pytest
from PIL import Image

from shature.evaluation.evaluate import drop_joints
from shature.evaluation.protocols import PROTOCOLS
from shature.evaluation.reports import Report, table
from shature.io.checkpoints import describe_checkpoint, save_generator
from shature.io.tables import make_pair_name
from shature.models.config import IncarnationConfig
from shature.models.registry import build_generator
from shature.structures.presets import load_presets
from tests.conftest import run_cli
from tests.evaluation.helpers import load_resized, read_report
from tests.training.helpers import FAST_OPTIONS, TINY_CONFIG


def test_perfect_results_score_perfectly_in_each_projects_format(tmp_path, benchmark, capsys):
    """The targets themselves: under our name, as PATN's strip, and stretched to 256×256 as GFLA writes them."""
    directory, (ours, patn, gfla) = tmp_path / "generated", benchmark.pairs
    directory.mkdir()
    command = "evaluate", "--images", "builtin", "--most", 3, "--generated", directory, "-o", tmp_path / "out"
    Image.fromarray(load_resized(benchmark, ours[1])).save(directory / make_pair_name(*ours))
    assert run_cli(*command) == 1
    assert "lacks 2 of the 3 pairs" in capsys.readouterr().err

    strip = np.hstack([load_resized(benchmark, patn[0])] * 4 + [load_resized(benchmark, patn[1])])
    Image.fromarray(strip).save(directory / f"{patn[0][5:]}___{patn[1][5:]}_vis.png")
    stretched = load_resized(benchmark, gfla[1], (256, 256))
    Image.fromarray(stretched).save(directory / f"{gfla[0][5:-4]}_2_{gfla[1][5:-4]}_vis.png")
    assert run_cli(*command) == 0
    rows = list(csv.DictReader((tmp_path / "out/pair_scores.csv").read_text().splitlines()))
    assert [(row["from"], row["to"]) for row in rows] == benchmark.pairs
    assert min(float(row[name]) for row in rows for name in ("ssim", "mask_ssim", "likeness")) > 0.95
    scores = read_report(tmp_path / "out")["scores"]
    assert scores["distance"] < 0.02
    assert scores["pose"] > 0.7
    assert 0 < scores["pckh"] <= 1


def test_a_pair_that_fails_makes_evaluate_fail(tmp_path, benchmark, capsys):
    source, target = benchmark.pairs[0]
    (tmp_path / "pairs.csv").write_text(f"from,to\n{source},{target}\nabsent.jpg,{target}\n")
    assert run_cli("evaluate", "--images", "builtin", "--pairs", tmp_path / "pairs.csv", "-o", tmp_path) == 1
    assert "absent.jpg" in capsys.readouterr().err
    report = read_report(tmp_path)
    assert (report["scores"]["pairs"], len(report["left_out"])) == (1, 1)


def test_up_to_k_joints_are_dropped():
    rng, pose = np.random.default_rng(0), load_presets()["stand"]
    assert {int((~drop_joints(pose, 4, rng).present).sum()) for _ in range(50)} == {1, 2, 3, 4}


def test_second_model_gets_consistency_and_dropped_joint_scores(tmp_path):
    options = "--checkpoint", "incarnation", "--drop-joints", 1, "--most", 2
    assert run_cli("evaluate", "--images", "builtin", *options, "-o", tmp_path) == 0
    report = read_report(tmp_path)
    save_generator(path := tmp_path / "a.safetensors", build_generator(IncarnationConfig(widths=(8, 8), blocks=1)), {})
    assert run_cli("evaluate", "--images", "builtin", "--checkpoint", path, "--most", 2, "-o", tmp_path / "a") == 0
    assert read_report(tmp_path / "a")["scores"]["consistency"] > 0  # defined only without the warp
    assert report["dropped_joints"]["1"]["ssim"] != report["scores"]["ssim"]


def test_ablate_trains_at_one_budget_and_writes_table_and_figure(tmp_path, capsys):
    names = "baseline", "affine", "incarnation-no-transfer"
    budget = "--steps", 2, *FAST_OPTIONS, "--batch", 1, "--most", 2, "-o", tmp_path
    assert run_cli("ablate", "builtin", "--variants", *names, *budget) == 0
    reports = json.loads((tmp_path / "scores.json").read_text())
    assert [(name, report["budget"]["steps"]) for name, report in reports.items()] == [(name, 2) for name in names]
    assert Image.open(tmp_path / "figure.png").width > 5 * 220
    recorded = describe_checkpoint(tmp_path / "affine/generator.safetensors")["scores"]
    assert recorded["ssim_local"] == reports["affine"]["scores"]["ssim"]
    assert run_cli("ablate", "builtin", "--variants", *names, *budget, "--seed", 1) == 1
    assert "another budget" in capsys.readouterr().err


def test_ablate_reports_the_spread_over_seeds(tmp_path, capsys):
    (config := tmp_path / "run.toml").write_text(TINY_CONFIG.replace('variant = "market-incarnation"', ""))
    options = "--variants", "market-patn", "--seeds", 2, "--most", 1, "--workers", 0, "-o", tmp_path
    assert run_cli("ablate", "--config", config, *options) == 0
    first, second = (read_report(tmp_path / f"seed-{seed}")["scores"]["ssim"] for seed in (0, 1))
    summary = read_report(tmp_path)
    assert first != second
    assert summary["scores"]["ssim"] == pytest.approx((first + second) / 2, abs=1e-4)
    assert summary["deviations"]["ssim"] == pytest.approx(abs(first - second) / 2**0.5, abs=1e-4)
    assert f"{summary['scores']['ssim']:.3f} ± " in capsys.readouterr().out


def test_table_escapes_names_and_marks_non_standard_scores():
    local, padded = (table({"a|<b>": Report(PROTOCOLS[name], {"is": 3.0, "fid": 0.5})}) for name in ("local", "padded"))
    assert local.splitlines()[-1] == "| a&#124;&#60;b&#62; | 3.000 | 0.500 |"
    assert "| IS-local ↑ | FID-local ↓ |" in local
    assert "| IS ↑ | FID ↓ |" in padded
