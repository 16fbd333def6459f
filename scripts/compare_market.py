"""Train three narrow networks on prepared Market-1501 data on a CPU, and print their table.

Usage: python scripts/compare_market.py PREPARED_DATA OUTPUT_DIRECTORY
"""

import sys
from pathlib import Path

import torch
from PIL import Image

from shature import Pipeline
from shature.data.benchmark import Benchmark
from shature.evaluation.evaluate import Evaluation
from shature.evaluation.pair_files import assign_file_names, generate_pairs
from shature.evaluation.protocols import PROTOCOLS
from shature.evaluation.reports import raise_for_failures, table, write_reports
from shature.io.images import save_image
from shature.research import train

PAIR_COUNT = 50
TRAINING = {"steps": 500, "batch_size": 8, "features": "pixels", "style": 0, "replay_capacity": 0}
NARROW_SECOND_MODEL = {"widths": (16, 24, 24), "fold": 2, "outer_kernel": 3, "blocks": 3}
NETWORKS = {
    "affine": {"size": (64, 128), "strides": (16, 8, 4), "widths": (24, 24, 16), "hidden": (16, 16, 16)},
    "market-incarnation": NARROW_SECOND_MODEL,
    "market-patn": NARROW_SECOND_MODEL,
}

data, output_directory = map(Path, sys.argv[1:])
benchmark = Benchmark.open(data, None, max_count=PAIR_COUNT)
for (source, _), name in assign_file_names(benchmark.pairs).items():
    save_image(Image.fromarray(benchmark.load(source)[0].pixels), output_directory / "pairs/source" / name)
for variant, network in NETWORKS.items():
    run = output_directory / variant
    train(run, data, variant=variant, preset="ablation", network=network, training=TRAINING, device="cpu")
    raise_for_failures(generate_pairs(Pipeline.load(run, "cpu"), benchmark, output_directory / "pairs" / variant))
evaluation = Evaluation(benchmark, PROTOCOLS["local"], torch.device("cpu"))
reports = {name: evaluation.score_directory(output_directory / "pairs" / name) for name in ("source", *NETWORKS)}
write_reports(reports, output_directory)
print(table(reports))
