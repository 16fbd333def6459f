import json

import numpy as np
from PIL import Image

FID_FEATURE_COUNT = 64


def load_resized(benchmark, name, size=(176, 256)):
    return np.array(Image.fromarray(benchmark.load(name)[0].pixels).resize(size))


def read_report(output_directory):
    (report,) = json.loads((output_directory / "scores.json").read_text()).values()
    return report
