"""What the Compare tab says about each checkpoint, and how it groups them."""

import math
from collections import defaultdict
from typing import Any

from demo.messages import Message
from shature.evaluation.protocols import PROTOCOLS
from shature.evaluation.reports import Report
from shature.models.registry import VARIANTS
from shature.pipeline.stages import STAGES

_TABLE_TITLES = {  # in the order of display
    "Table III": "Table III: the main components",
    "Table IV": "Table IV: the ShaTure Block",
    "Table V": "Table V: the style (AdaSS)",
    "Supplement Table 1": "Second model, Table 1: its blocks",
    "Supplement Table 2": "Second model, Table 2: its modules",
    "Supplement Table 3": "Second model, Table 3: normalization",
    "Supplement Table 4": "Second model, Table 4: losses",
}
_STAGES_TITLE, _OTHERS_TITLE = "The app's own stages", "Other checkpoints"
_VARIANT_INDICES = {name: index for index, name in enumerate(VARIANTS)}  # a full model precedes its rows


def describe_card(name: str, summary: Message) -> Message:
    """Return the `summary` of a checkpoint's header with its variant's row texts, and its scores by heading."""
    variant = VARIANTS.get(str(summary["variant"]))
    row = variant.to_json() if variant else {}
    return summary | row | {"name": name, "scores": _label_scores(summary["scores"])}


def group_cards(cards_by_origin: dict[str, list[Message]]) -> list[Message]:
    """Return groups of a "title" and "names": the rows of one table, family and origin, after their full model.

    An origin is a suffix of the title. Checkpoints of different origins were not trained together.
    "seedDifference" is the recorded difference between two seeds of the full model, if there is one.
    """
    groups, other_names = [], []
    for origin, cards in cards_by_origin.items():
        rows = sorted((card for card in cards if card.get("table")), key=lambda card: _VARIANT_INDICES[card["variant"]])
        tables: dict[tuple[str, str], list[str]] = defaultdict(list)
        for card in rows:
            if card["ablation_of"]:
                tables[card["table"], card["ablation_of"]].append(card["name"])
        grouped_names = set()
        for table, full_name in sorted(tables, key=lambda key: list(_TABLE_TITLES).index(key[0])):
            names = [card["name"] for card in rows if card["variant"] == full_name] + tables[table, full_name]
            family = f" ({full_name})" if origin or full_name not in ("full", "incarnation") else ""
            seed_difference = next(
                (
                    card["scores"].get("Difference")
                    for card in rows
                    if card["ablation_of"] == full_name and VARIANTS[card["variant"]].seed_offset
                ),
                None,
            )
            title = _TABLE_TITLES[table] + family + origin
            groups.append({"title": title, "names": names, "seedDifference": seed_difference})
            grouped_names.update(names)
        other_names += [card["name"] for card in cards if card["name"] not in grouped_names]
    checkpoint_names = {card["name"] for cards in cards_by_origin.values() for card in cards}
    groups.append({"title": _STAGES_TITLE, "names": [name for name in STAGES if name not in checkpoint_names]})
    groups.append({"title": _OTHERS_TITLE, "names": other_names})
    return [group for group in groups if group["names"]]


def _label_scores(scores: Any) -> dict[str, float]:
    """Return recorded `scores` by their heading in reports, which has the direction's arrow, and their protocol."""
    labeled = {}
    for key, value in scores.items() if isinstance(scores, dict) else ():
        if isinstance(value, int | float) and math.isfinite(value):
            metric, _, protocol = key.rpartition("_")
            try:
                heading = Report(PROTOCOLS[protocol], {metric: value}).to_json()["headings"][metric]
            except KeyError:
                labeled[key] = value
            else:
                labeled[heading if protocol == "local" else f"{heading} ({protocol})"] = value
    return labeled
