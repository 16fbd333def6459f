import time

import pytest
import torch

from shature import ShaTureError
from shature.training.replay_buffer import ReplayBuffer
from tests.training.helpers import CPU


def test_only_the_latest_rows_are_sampled_and_their_fields_stay_aligned(samples):
    batch = samples[0]
    source = (
        batch._replace(adversarial_weight=batch.adversarial_weight * n, target=torch.full_like(batch.target, n))
        for n in range(20)
    )
    buffer = ReplayBuffer(source, 6, 5, CPU)
    while buffer.added_row_count < 40:
        sampled = next(buffer)
    assert set(sampled.adversarial_weight.tolist()) <= {17, 18, 19}
    assert torch.equal(sampled.target[:, 0, 0, 0], sampled.adversarial_weight)
    assert (sampled.inputs.image.dtype, sampled.inputs.labels.dtype) == (torch.float32, batch.inputs.labels.dtype)


def test_sampling_blocks_on_a_slow_source_to_limit_reuse(samples):
    batch = samples[0]
    buffer = ReplayBuffer((time.sleep(0.02) or batch for _ in range(99)), 6, 1, CPU)
    for _ in range(200):
        next(buffer)
    assert buffer.added_row_count >= 200 / 16


def test_an_error_in_the_source_is_raised():
    def generate_error():
        raise ShaTureError("damaged")
        yield

    with pytest.raises(ShaTureError, match="damaged"):
        next(ReplayBuffer(generate_error(), 6, 2, CPU))
