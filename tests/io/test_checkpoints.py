import contextlib
import json
from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from shature import ShaTureError
from shature.io import checkpoints
from shature.io.checkpoints import describe_checkpoint, load_generator
from shature.io.weights import Header, save_weights
from shature.models.config import IncarnationConfig, ShaTureConfig, config_to_json
from shature.models.registry import build_generator

CONFIG = ShaTureConfig(strides=(4, 2), widths=(8, 8), hidden=(8, 8))
SECOND_CONFIG = IncarnationConfig(widths=(8, 8, 8), blocks=1)


def save_checkpoint(directory, config, provenance=None, **changes):
    """Save the weights of `config` under a header whose config has `changes`, and return the path."""
    header = Header("generator", config_to_json(config) | changes, provenance or {})
    save_weights(path := directory / "a.safetensors", build_generator(config).state_dict(), header)
    return path


@pytest.mark.parametrize("config", [CONFIG, replace(CONFIG, wiring="TTS|S"), SECOND_CONFIG])
def test_a_config_that_is_no_registered_variant_loads(tmp_path, config):
    assert load_generator(save_checkpoint(tmp_path, config))[0].config == config


@pytest.mark.parametrize(
    ("config", "changes", "cause"),
    [
        (CONFIG, {"wiring": "ST" * 3000}, "12000 modules"),
        (CONFIG, {"strides": [4, 0]}, "strides must be integers from 1"),
        (CONFIG, {"size": [10**6, 10**6]}, "size must be integers from 1"),
        (CONFIG, {"size": [8192, 8192]}, "of up to 2048"),
        (CONFIG, {"edits_faces_and_hands": "no"}, "must be false or true"),
        (CONFIG, {"normalization": "batch"}, 'normalization must be "instance" or'),
        (CONFIG, {"widths": [8000, 8000]}, "of another shape"),
        (SECOND_CONFIG, {"blocks": 10**9}, "1000000000 modules"),
    ],
)
def test_a_mismatched_config_is_refused_before_any_parameter_is_allocated(tmp_path, config, changes, cause):
    def build_on_meta_device(config):
        assert torch.get_default_device().type == "meta"
        return build_generator(config)

    path = save_checkpoint(tmp_path, config, **changes)
    with (
        mock.patch.object(checkpoints, "build_generator", build_on_meta_device),
        pytest.raises(ShaTureError, match=rf"a\.safetensors.*{cause}"),
    ):
        load_generator(path)


SCALARS = st.none() | st.booleans() | st.integers(-1, 10**9) | st.floats() | st.sampled_from(["", "ST", "none"])
VALUES = SCALARS | st.lists(SCALARS, max_size=3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("config", [CONFIG, SECOND_CONFIG])
@given(st.data(), VALUES, st.dictionaries(st.sampled_from(["steps", "minutes", "started_from"]), VALUES))
def test_any_header_value_raises_no_other_error(tmp_path_factory, config, data, value, provenance):
    field_name = data.draw(st.sampled_from(list(config_to_json(config))))
    path = save_checkpoint(tmp_path_factory.getbasetemp(), config, provenance, **{field_name: value})
    assert json.dumps(describe_checkpoint(path))
    with contextlib.suppress(ShaTureError):
        assert not load_generator(path)[0].training
