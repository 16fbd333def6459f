import pytest

from shature.data.benchmark import Benchmark
from shature.evaluation import metrics
from shature.resources import BUILTIN_DATA
from tests.evaluation.helpers import FID_FEATURE_COUNT


@pytest.fixture(scope="module")
def benchmark():
    return Benchmark.open(BUILTIN_DATA, None, max_count=3)


@pytest.fixture(autouse=True)
def _truncate_fid_features(monkeypatch):
    """The eigenvalues of a 2048×2048 matrix take seconds; a few of the features exercise the same code."""
    monkeypatch.setattr(metrics._PrecomputedFeatures, "num_features", FID_FEATURE_COUNT)
    monkeypatch.setattr(metrics._PrecomputedFeatures, "forward", lambda _, features: features[:, :FID_FEATURE_COUNT])
