"""The groups and scores of the Compare tab."""

from demo.comparison import describe_card, group_cards
from shature.models.registry import SHIPPED_ABLATIONS


def create_card(variant, name=None, scores=None):
    return describe_card(name or variant, {"variant": variant, "scores": scores})


def test_each_table_starts_with_its_full_model_and_knows_the_seed_difference():
    cards = [
        create_card(name, scores={"difference_local": 2.5 if name == "full-second-seed" else 9})
        for name in sorted(("default", *SHIPPED_ABLATIONS))
    ]
    added_cards = [create_card("no-stn", "my-run"), create_card(None, "unknown")]
    groups = group_cards({"": cards, ", added": added_cards})
    assert [group["names"] for group in groups] == [
        ["full", "full-second-seed", "baseline", "no-adass", "no-shature"],
        ["full", "no-shape", "no-texture", "no-stn", "no-braiding"],
        ["full", "unet"],
        ["incarnation", "incarnation-no-generation", "incarnation-no-transfer"],
        ["my-run"],
        ["best", "fast", "single-mesh"],
        ["default", "unknown"],
    ]
    assert [group.get("seedDifference") for group in groups] == [2.5] * 3 + [None] * 4


def test_scores_have_arrows_and_name_their_protocol():
    scores = {"fid_local": 135.0, "fid_padded": 12.0, "own": 1, "ssim_local": float("nan"), "is_local": "high"}
    assert create_card("full", scores=scores)["scores"] == {"FID-local ↓": 135, "FID ↓ (padded)": 12, "own": 1}
