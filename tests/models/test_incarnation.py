from dataclasses import replace

import pytest
import torch
from torch.nn.utils.parametrize import is_parametrized

from shature import Pipeline, ShaTureError
from shature.models.incarnation import IncarnationBlock, PatchTransfer, PoseAttentionBlock
from shature.models.registry import VARIANTS, build_generator
from shature.models.signals import Inputs
from shature.pipeline.inspection import inspect_transfer
from shature.training.config import get_training_config
from shature.training.losses import compute_style_loss
from tests.conftest import get_example_path


def describe_variant(name):
    model = build_generator(VARIANTS[name].config)
    spectral = {key.split(".")[0] for key, module in model.named_modules() if is_parametrized(module)}
    return [type(block) for block in model.blocks], model.transfer is not None, len(model.merge), spectral


@pytest.mark.parametrize(
    ("name", "block", "transfers", "merges", "spectral"),
    [
        ("incarnation", IncarnationBlock, True, 4, True),
        ("incarnation-patn-blocks", PoseAttentionBlock, True, 4, True),
        ("incarnation-no-generation", None, True, 4, True),
        ("incarnation-no-transfer", IncarnationBlock, False, 4, True),
        ("incarnation-batch-norm", IncarnationBlock, True, 4, False),
        ("patn", PoseAttentionBlock, False, 0, False),
    ],
)
def test_each_variant_is_what_its_name_says(name, block, transfers, merges, spectral):
    normed = {"appearance", "pose", "decoder"} if spectral else set()
    assert describe_variant(name) == ([block] * 9 if block else [], transfers, merges, normed)


@pytest.mark.parametrize("loss", ["perceptual", "style", "adversarial"])
def test_a_loss_variant_drops_that_loss_alone(loss):
    full, without = (get_training_config(VARIANTS[f"paper-incarnation{name}"], "paper") for name in ("", f"-no-{loss}"))
    assert getattr(full, loss) > 0
    assert without == replace(full, **{loss: 0})


@torch.no_grad()
def test_alpha_only_suppresses_and_beta_only_adds():
    torch.manual_seed(0)
    block, outputs = IncarnationBlock(8), {}
    for name in ("alpha", "beta", "residual"):
        getattr(block, name).register_forward_hook(lambda _, __, output, name=name: outputs.update({name: output}))
    appearance, pose = 100 * torch.randn(2, 2, 8, 6, 6)
    result, _ = block(appearance, pose)
    assert 0 <= outputs["alpha"].min() < outputs["alpha"].max() <= 1
    assert 0 == outputs["beta"].min() < outputs["beta"].max()
    assert torch.allclose(result, outputs["alpha"] * (appearance + outputs["residual"]) + outputs["beta"])


@torch.no_grad()
def test_patch_transfer_moves_the_sources_own_features():
    transfer, source = PatchTransfer(4, 1).eval(), torch.rand(1, 4, 8, 8)
    transfer.flow[-1].bias[0] = 1  # a quarter of the height
    assert torch.allclose(transfer(source, [source])[..., :6], source[..., 2:], atol=1e-5)


def test_the_style_loss_by_hand():
    # Two channels of two cells. The Gram matrices are [[5, 11], [11, 25]] / 4 and [[1, 0], [0, 1]] / 4.
    fake, real = torch.tensor([[1.0, 2], [3, 4]]).view(1, 2, 1, 2), torch.eye(2).view(1, 2, 1, 2)
    assert compute_style_loss([fake], [real]).item() == (4 + 11 + 11 + 24) / 16
    assert compute_style_loss([fake], [fake.flip(3)]).item() == 0


def test_patn_has_its_published_size():
    with torch.device("meta"):
        assert (
            round(sum(p.numel() for p in build_generator(VARIANTS["paper-patn"].config).parameters()) / 1e6, 1) == 41.4
        )


@torch.no_grad()
def test_the_market_model_works_at_128_by_64_on_128_channels():
    model = build_generator(VARIANTS["market-incarnation"].config).eval()
    inputs = Inputs(torch.rand(1, 3, 128, 64), None, *torch.rand(2, 1, 18, 2) * 64, None)
    assert (model.encode(inputs).shape, model(inputs).image.shape) == ((1, 128, 32, 16), (1, 3, 128, 64))


def test_inspection_shows_alpha_and_beta_and_a_swap_is_refused(man):
    pipe = Pipeline.load("incarnation", "cpu")
    views = inspect_transfer(pipe, man, pose="wave")
    assert [len(views[row]) for row in views if row[0] in "αβ"] == [9, 9]
    with pytest.raises(ShaTureError, match="can't swap"):
        pipe.transfer(man, upper=get_example_path("blue-shirt"))
