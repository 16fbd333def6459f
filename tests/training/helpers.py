import torch

from shature.io.weights import load_weights
from shature.training.run import STATE_FILE

CPU = torch.device("cpu")
FAST_OPTIONS = "--batch", 2, "--workers", 0, "--device", "cpu", "--features", "pixels", "--validation-samples", 2
TINY_CONFIG = """
variant = "market-incarnation"
data = ["builtin"]
validation_samples = 2
[network]
size = [32, 48]
widths = [4, 8]
blocks = 1
[training]
steps = 2
batch_size = 2
features = "pixels"
discriminator_width = 4
pair_fraction = 1
augment = false
"""


def load_state(run_directory):
    return load_weights(run_directory / STATE_FILE, "run")[0]


def list_differing_keys(first, second):
    assert first.keys() == second.keys()
    return [key for key in first if not torch.equal(first[key], second[key])]
