"""Evaluation results, and their JSON, Markdown and CSV forms."""

import csv
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shature.data.splits import Pair
from shature.errors import ShaTureError
from shature.evaluation.protocols import Protocol
from shature.io.files import atomic_write

FORMAT_VERSION = 1
REPORT_FILES = "scores.json", "scores.md", "pair_scores.csv"
_HEADINGS = {
    "is": "IS{variant} ↑",
    "ssim": "SSIM ↑",
    "fid": "FID{variant} ↓",
    "lpips": "LPIPS ↓",
    "distance": "Distance ↓",
    "likeness": "Likeness ↑",
    "mask_is": "Mask-IS{variant} ↑",
    "mask_ssim": "Mask-SSIM ↑",
    "pose": "Pose ↑",
    "pckh": "PCKh-BlazePose ↑",
    "consistency": "Consistency ↓",
    "difference": "Difference",
    "pairs": "Pairs",
    "seeds": "Seeds",
    "steps": "Steps",
    "minutes": "Minutes",
}


@dataclass
class Report:
    protocol: Protocol
    scores: dict[str, float]
    pair_scores: dict[Pair, dict[str, float]] = field(default_factory=dict)
    failures: dict[Pair, str] = field(default_factory=dict)  # the reason for each pair that was not generated
    dropped_joints: dict[int, dict[str, float]] = field(default_factory=dict)  # scores by the maximum count dropped
    budget: dict[str, float] = field(default_factory=dict)  # of training: `steps`, `minutes` and `seeds`
    deviations: dict[str, float] = field(default_factory=dict)  # each score's standard deviation over the seeds

    def get_checkpoint_scores(self) -> dict[str, float]:
        """Return the scores as a checkpoint stores them, with the protocol in each name."""
        return {f"{name}_{self.protocol.name}": score for name, score in self.scores.items() if name != "pairs"}

    def to_json(self) -> dict[str, Any]:
        optional = {"dropped_joints": self.dropped_joints, "budget": self.budget, "deviations": self.deviations}
        return {
            "format_version": FORMAT_VERSION,
            "protocol": self.protocol.name,
            "about": self.protocol.description,
            "scores": self.scores,
            "headings": {name: _get_heading(name, self.protocol) for name in self.scores},
            "left_out": sorted(set(self.failures.values())),
        } | {name: value for name, value in optional.items() if value}


def raise_for_failures(failures: Mapping[Pair, str]) -> None:
    """Raise a ShaTureError that lists each distinct reason, if there are `failures`."""
    if failures:
        reasons = "\n".join(dict.fromkeys(failures.values()))
        raise ShaTureError(f"{reasons}\nPairs left out for these reasons: {len(failures)}.")


def table(reports: Mapping[str, Report]) -> str:
    """Return a Markdown table with a row for each report, and one for each of its counts of dropped joints."""
    rows = {}
    for name, report in reports.items():
        rows[name] = _format_cells(report.scores | report.budget, report.deviations)
        for count, scores in report.dropped_joints.items():
            rows[f"{name}, up to {count} joints dropped"] = _format_cells(scores, {})
    columns = [column for column in _HEADINGS if any(column in row for row in rows.values())]
    protocol = next(iter(reports.values())).protocol
    lines = [["", *(_get_heading(column, protocol) for column in columns)], ["---"] * (len(columns) + 1)]
    lines += [[_escape_markdown(name), *(row.get(key, "") for key in columns)] for name, row in rows.items()]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"Protocol `{protocol.name}`: {protocol.description}.\n\n{body}"


def write_reports(reports: Mapping[str, Report], output_directory: Path) -> None:
    """Write REPORT_FILES."""
    json_path, markdown_path, csv_path = (output_directory / name for name in REPORT_FILES)
    document = {name: report.to_json() for name, report in reports.items()}
    for path, text in ((json_path, json.dumps(document, indent=1)), (markdown_path, table(reports))):
        with atomic_write(path) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
    rows = [
        {"name": name, "from": source, "to": target} | scores
        for name, report in reports.items()
        for (source, target), scores in report.pair_scores.items()
    ]
    with atomic_write(csv_path) as temporary_path, temporary_path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)


def _get_heading(name: str, protocol: Protocol) -> str:
    """Return a score's heading. A score from a non-standard network never has the bare standard name."""
    return _HEADINGS[name].format(variant="" if protocol.is_standard else f"-{protocol.name}")


def _escape_markdown(text: str) -> str:
    return "".join(
        character if character.isalnum() or character in " ,.-" else f"&#{ord(character)};" for character in text
    )


def _format_cells(values: Mapping[str, float], deviations: Mapping[str, float]) -> dict[str, str]:
    cells = {}
    for name, value in values.items():
        precision = 0 if isinstance(value, int) else 1 if value >= 10 else 3
        cells[name] = f"{value:.{precision}f}" + (f" ± {deviations[name]:.{precision}f}" if name in deviations else "")
    return cells
