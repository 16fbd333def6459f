import json
import math
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

from shature import ShaTureError
from shature.io.checkpoints import describe_checkpoint, find_checkpoint, load_generator, record_scores, save_generator
from shature.models.adass import AdaptiveStyleSelector
from shature.models.block import Conditions, Modulation, ShapeModule, ShaTureBlock, TextureModule
from shature.models.config import config_from_json, config_to_json
from shature.models.registry import DEFAULT, PAPER, VARIANTS, build_generator
from shature.models.shature import ShaTure
from shature.models.signals import Inputs, apply_flow, render_heatmaps
from shature.models.stn import AffineSTN
from shature.training import losses
from tests.conftest import HOST_SYNC_OPERATORS, OperatorRecorder

SMALL = replace(PAPER, widths=(16,) * 5, hidden=(8,) * 5)


def make_inputs(config):
    torch.manual_seed(0)
    conditioning = torch.rand(1, config.conditioning_channels if config.guide else 0, 64, 48)
    return Inputs(torch.rand(1, 3, 64, 48), torch.randint(8, (1, 64, 48)), *torch.rand(2, 1, 18, 2) * 48, conditioning)


def test_eq_2_sums_two_braided_branches():
    block = ShaTureBlock(0, replace(SMALL, stn="none"))
    (s1, t2), (t1, s2) = block.branches
    assert [type(module) for module in (s1, t2, t1, s2)] == [ShapeModule, TextureModule, TextureModule, ShapeModule]
    conditions = Conditions(*(torch.randn(1, channels, 4, 4) for channels in (16, 18, 9, 16, 16, 0)))
    selected, previous = conditions._replace(style=block.selector(conditions.style)), torch.randn(1, 16, 4, 4)
    x, texture = block.narrow(previous), (conditions.attributes, conditions.conditioning)
    assert torch.allclose(block(previous, conditions), t2(s1(x, selected), *texture) + s2(t1(x, *texture), selected))


@torch.no_grad()
def test_eq_3_by_hand():
    module = Modulation(1, 1, replace(PAPER, modulation_kernel=1))
    torch.nn.init.dirac_(module.f.weight)
    for layer, weight in ((module.gamma, 2), (module.beta, 0.5)):
        layer.weight.fill_(weight)
        layer.bias.zero_()
    # (1, 5) normalizes to (-1, 1); γ = 2 and β = 0.5 give (-1.5, 2.5); δ scales the negative one by 0.2.
    assert module(torch.tensor([[[[1.0, 5.0]]]]), torch.ones(1, 1, 1, 2)).flatten().tolist() == pytest.approx(
        [-0.3, 2.5], abs=1e-4
    )


@torch.no_grad()
def test_eq_4_warps_by_the_predicted_affine_map():
    stn, image = AffineSTN(16), torch.rand(1, 9, 8, 8)
    stn.change.bias[2] = 0.5  # a quarter of the width
    assert torch.allclose(stn(image, torch.rand(1, 16, 8, 8))[..., :6], image[..., 2:], atol=1e-5)


@torch.no_grad()
def test_eq_5_to_7_by_hand():
    selector, impulse = AdaptiveStyleSelector(4, SMALL), torch.zeros(1, 4, 9, 9)
    impulse[0, 0, 4, 4] = 1
    for name, parameter in selector.named_parameters():
        parameter.fill_(name.startswith("branches") and name.endswith("weight"))
    # Boxes of 3×3 applied once, twice and thrice give 1, 9 and 49 at the center, and the skip adds 1 to each.
    # Every gate is σ(0).
    result = selector(impulse)[0, 0]
    assert (result[4, 4].item(), result[4, 7].item(), result[4, 8].item()) == (0.5 * 62, 0.5 * 7, 0)


def test_a_config_from_release_0_4_0_has_no_residual_branches():
    stored = config_to_json(PAPER)
    assert config_from_json(stored).residual_branches
    del stored["residual_branches"]
    assert config_from_json(stored) == replace(PAPER, residual_branches=False)


def test_eq_9_to_11_by_hand():
    zero_logits = [torch.zeros(3)]
    assert losses.compute_discriminator_loss(zero_logits, zero_logits).item() == pytest.approx(2 * math.log(2))
    assert losses.compute_discriminator_loss([torch.full((3,), 20.0)], [torch.full((3,), -20.0)]).item() < 1e-6
    assert losses.compute_perceptual_loss([torch.tensor([1.0, 4.0])], [torch.tensor([2.0, 1.0])]).item() == 2
    real = torch.eye(4).view(1, 4, 2, 2)
    assert losses.compute_contextual_loss(real.flip(3), real).item() == pytest.approx(0, abs=1e-4)  # any order
    assert losses.compute_contextual_loss(real[..., :1, :1].expand_as(real), real).item() == pytest.approx(
        math.log(4), abs=1e-4
    )


def test_the_cosine_loss_depends_on_direction_and_not_magnitude():
    features = torch.tensor([30.0, 40.0]).view(1, 2, 1, 1)
    assert losses.compute_cosine_loss([features], [2 * features]) == pytest.approx(0, abs=1e-4)
    assert losses.compute_cosine_loss([features], [features.flip(1)]) == pytest.approx(1 - 24 / 25, abs=1e-4)


def test_heatmaps_peak_at_their_joint_and_skip_missing_ones():
    points = torch.full((1, 18, 2), math.nan)
    points[0, 3] = torch.tensor([10.0, 20.0])
    maps = render_heatmaps(points, (32, 32))[0]
    assert (maps[3, 20, 10].item(), maps[3, 20, 16].item()) == pytest.approx((1, math.exp(-0.5)))
    assert maps[0].max() < 1e-6


def test_a_flow_is_in_pixels():
    image, flow = torch.rand(1, 1, 6, 8), torch.tensor([2.0, 1.0]).view(1, 2, 1, 1).expand(1, 2, 6, 8)
    assert torch.allclose(apply_flow(image, flow)[..., :5, :6], image[..., 1:, 2:], atol=1e-5)


def test_no_two_variants_are_the_same():
    variants = [variant for name, variant in VARIANTS.items() if name != "gpu"]  # an alias of "default"
    assert len({(variant.config, variant.disabled_loss, variant.seed_offset) for variant in variants}) == len(variants)


def describe_block(config):
    """Return the last block's properties, as the paper's tables describe it, read from the built network."""
    with torch.device("meta"):
        block = ShaTureBlock(4, config)
    wiring = "|".join("".join(type(module).__name__[0] for module in branch) for branch in block.branches)
    properties = {"wiring": wiring, "stns": len(block.stns), "fields": None}
    if isinstance(selector := block.selector, AdaptiveStyleSelector):
        properties |= {
            "fields": [2 * len(branch) - 1 for branch in selector.branches],
            "gates": len(selector.gates),
            "gate groups": selector.gates[0][1].groups,
            "depthwise": selector.branches[0][1].groups > 1,
        }
    shape = next((module for module in block.modules() if isinstance(module, ShapeModule)), None)
    return properties | {"style from the bottleneck": not shape or shape.style.in_channels == config.widths[0]}


ROWS = {
    "baseline": {"wiring": "SS", "stns": 0, "fields": None},
    "no-adass": {"fields": None},
    "no-shature": {"wiring": "SS", "stns": 0},
    "no-shape": {"wiring": "T|T", "fields": None},
    "no-texture": {"wiring": "S|S", "stns": 0},
    "no-stn": {"stns": 0},
    "shared-stn": {"stns": 1},
    "no-braiding": {"wiring": "SS|TT"},
    "braid-1": {"wiring": "S|T", "stns": 1},
    "braid-3": {"wiring": "STS|TST", "stns": 3},
    "all-shape": {"wiring": "SS|SS", "stns": 0},
    "all-texture": {"wiring": "TT|TT", "stns": 4, "fields": None},
    "double-shape-first": {"wiring": "SSTT"},
    "double-texture-first": {"wiring": "TTSS"},
    "twist-shape-first": {"wiring": "STST"},
    "twist-texture-first": {"wiring": "TSTS"},
    "no-r3": {"fields": [5, 7]},
    "no-r5": {"fields": [3, 7]},
    "no-r7": {"fields": [3, 5]},
    "only-r3": {"fields": [3]},
    "only-r5": {"fields": [5]},
    "only-r7": {"fields": [7]},
    "no-shared-gate": {"gates": 3},
    "no-depthwise": {"depthwise": False},
    "gate-group-4": {"gate groups": 4},
    "unet": {"fields": None, "style from the bottleneck": False},
}


@pytest.mark.parametrize("row", ROWS)
def test_a_row_differs_from_the_full_model_as_its_name_says(row):
    for full, prefix in (("full", ""), ("affine", "affine-"), ("paper", "paper-"), ("paper-guided", "paper-guided-")):
        reference, actual = (describe_block(VARIANTS[name].config) for name in (full, prefix + row))
        assert {fact: value for fact, value in actual.items() if value != reference[fact]} == ROWS[row]


@pytest.mark.parametrize("name", VARIANTS)
def test_every_parameter_gets_a_gradient(name):
    config = VARIANTS[name].config
    narrow = {"widths": SMALL.widths, "hidden": SMALL.hidden} if config.model == "shature" else {"widths": (8, 8, 8)}
    model = build_generator(replace(config, **narrow))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, 0.02, 0.1)
    output = model(make_inputs(config))
    assert output.image.shape == (1, 3, 64, 48)
    matte = output.blend.matte if output.blend else output.matte
    (output.image.square().sum() + (0 if matte is None else matte.sum())).backward()
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize("name", ["default", "full", "affine", "incarnation"])
def test_a_forward_pass_never_synchronizes_with_the_host(name):
    model, inputs = build_generator(VARIANTS[name].config).eval(), make_inputs(VARIANTS[name].config)
    with torch.no_grad(), OperatorRecorder() as operations:
        model(inputs)
    assert "convolution" in operations.used
    assert not operations.used & HOST_SYNC_OPERATORS


def test_a_checkpoint_carries_its_config_and_provenance(tmp_path):
    model = ShaTure(replace(SMALL, wiring="TS"))
    save_generator(tmp_path / "a.safetensors", model, {"steps": 7})
    record_scores(tmp_path / "a.safetensors", {"swaps_right": 0.5})
    again, header = load_generator(tmp_path / "a.safetensors")
    assert (again.config, header.provenance) == (model.config, {"steps": 7, "scores": {"swaps_right": 0.5}})
    assert torch.allclose(again(make_inputs(SMALL)).image, model(make_inputs(SMALL)).image, atol=0.05)


@pytest.mark.parametrize(
    ("metadata", "cause"), [(None, "not a ShaTure"), ({"shature": json.dumps({"format_version": 2})}, "newer")]
)
def test_foreign_and_newer_checkpoints_are_refused(tmp_path, metadata, cause):
    save_file({"x": torch.zeros(1)}, tmp_path / "a.safetensors", metadata)
    with pytest.raises(ShaTureError, match=cause):
        load_generator(tmp_path / "a.safetensors")


def test_the_shipped_generator_is_the_default_network():
    assert load_generator(find_checkpoint("default"))[0].config == DEFAULT


def test_the_shipped_generator_is_within_16_mib():
    assert find_checkpoint("default").stat().st_size <= 16 * 2**20


def test_a_checkpoints_budget_includes_the_runs_that_it_started_from(tmp_path):
    provenance = {"steps": 7, "minutes": 1.5, "started_from": {"steps": 20, "minutes": 2, "started_from": {"steps": 3}}}
    save_generator(tmp_path / "a.safetensors", build_generator(VARIANTS["baseline"].config), provenance)
    properties = describe_checkpoint(tmp_path / "a.safetensors")
    assert (properties["steps"], properties["minutes"]) == (30, 3.5)
