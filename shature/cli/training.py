"""Commands for data sets and training."""

from __future__ import annotations

import json
import math
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shature.cli.arguments import (
    Subparsers,
    add_checkpoint,
    add_output,
    add_photos,
    add_subcommand,
    make_integer_type,
    parse_data_directory,
)
from shature.cli.evaluation import add_evaluation, build_evaluation
from shature.errors import ShaTureError

if TYPE_CHECKING:
    from shature.training.loop import TrainerOptions
    from shature.training.settings import RunSettings

_CONFIG_OPTIONS = (
    "steps",
    "batch_size",
    "learning_rate",
    "seed",
    "features",
    "sampling_weights",
    "adversarial_weights",
)
_MAX_SEED_COUNT = 100


def add_subcommands(verbs: Subparsers) -> None:
    verb = add_subcommand(verbs, "variants", list_variants, device=False)
    verb.add_argument("--json", action="store_true")

    verb = add_subcommand(verbs, "prepare", prepare_data)
    add_photos(verb)
    add_output(verb, "a directory for the prepared data")
    verb.add_argument("--test-pairs", type=Path, metavar="CSV", help="pairs whose people are held out")
    verb.add_argument("--test-share", type=float, default=0.1, help="otherwise, the fraction held out (default: 0.1)")
    verb.add_argument("--labels", type=Path, metavar="DIR", help="label maps named like the photos (default: parse)")
    verb.add_argument("--label-ids", choices=("shature", "lip", "atr", "adgan", "ccp"), default="shature")
    verb.add_argument("--pose-estimator", choices=("blazepose", "openpose"), default="blazepose")

    verb = add_subcommand(verbs, "train", train_generator)
    verb.add_argument(
        "data", type=parse_data_directory, nargs="*", help="prepared data, or `builtin`; none when resuming"
    )
    add_output(verb, "the run's directory; an existing run is resumed")
    verb.add_argument("--variant", help="see `shature variants`")
    verb.add_argument("--start-from", metavar="CHECKPOINT", help="begin a new run from these weights")
    verb.add_argument(
        "--fit", action="store_true", help="set the number of steps so that the schedule ends within --minutes"
    )
    _add_training_options(verb)

    verb = add_subcommand(verbs, "ablate", run_ablation)
    verb.add_argument("data", type=parse_data_directory, nargs="*", help="prepared data, or `builtin`")
    add_output(verb, "a directory for the runs, the table and the figure")
    verb.add_argument("--variants", nargs="+", metavar="NAME", help="(default: those that ship)")
    verb.add_argument(
        "--seeds",
        type=make_integer_type(0),
        nargs="+",
        metavar="N",
        help="repeat with seeds 0 to N-1, or with each of several seeds, and report the mean and standard deviation",
    )
    _add_training_options(verb)
    add_photos(verb, "the photos to score on (default: the held-out pairs of the last data set)")
    add_evaluation(verb)

    verb = add_subcommand(verbs, "export", export_generator, device=False)
    add_checkpoint(verb)
    add_output(verb, "an .onnx file")
    verb.add_argument(
        "--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="in pixels (default: the network's own)"
    )
    verb.add_argument("--batch", type=int, default=1, help="images per call (default: 1)")

    verb = add_subcommand(verbs, "train-parser", train_parser)
    verb.add_argument("ccp", type=Path, help="a clone of the Clothing Co-Parsing repository")
    verb.add_argument("data", type=parse_data_directory, nargs="*", help="prepared data, as model-labelled photos")
    add_output(verb, "a new .safetensors file")
    verb.add_argument(
        "--steps", type=make_integer_type(0), default=2000, help="(default: %(default)s); 0 only scores --output"
    )

    verb = add_subcommand(verbs, "train-layout", train_layout)
    verb.add_argument("data", type=parse_data_directory, nargs="+", help="prepared data, or `builtin`")
    add_output(verb, "a new .safetensors file")
    verb.add_argument(
        "--steps", type=make_integer_type(0), default=6000, help="(default: %(default)s); 0 only scores --output"
    )

    verb = add_subcommand(verbs, "train-face", train_face)
    verb.add_argument("data", type=parse_data_directory, nargs="+", help="prepared portraits from several angles")
    add_output(verb, "a new .safetensors file")
    verb.add_argument("--steps", type=make_integer_type(1), default=2600, help="(default: %(default)s)")
    verb.add_argument("--features", choices=("resnet18", "pixels"), default="resnet18", help="(default: %(default)s)")

    verb = add_subcommand(verbs, "score-parser", score_parser)
    verb.add_argument("ccp", type=Path, help="a clone of the Clothing Co-Parsing repository")
    verb.add_argument("--weights", type=Path, metavar="FILE", help="(default: the shipped parser)")

    verb = add_subcommand(verbs, "score-layout", score_layout, device=False)
    verb.add_argument("data", type=parse_data_directory, nargs="+", help="prepared data, or `builtin`")
    verb.add_argument("--weights", type=Path, metavar="FILE", help="(default: the shipped layout network)")


def _add_training_options(verb: ArgumentParser) -> None:
    verb.add_argument("--config", type=Path, metavar="RUN.toml", help="settings, which the other options override")
    verb.add_argument(
        "--preset",
        choices=("default", "finetune", "gpu", "ablation", "paper"),
        help="the hyperparameters, and the default --variant",
    )
    verb.add_argument("--steps", type=make_integer_type(1), help="the length of the whole run")
    verb.add_argument(
        "--batch", dest="batch_size", type=make_integer_type(1), help="samples per step, over all processes"
    )
    verb.add_argument("--learning-rate", type=float)
    verb.add_argument("--seed", type=make_integer_type(0))
    verb.add_argument("--features", choices=("vgg19", "resnet18", "pixels"), help="the perceptual loss's network")
    verb.add_argument(
        "--mix", dest="sampling_weights", type=float, nargs="+", metavar="WEIGHT", help="sampling weight per data set"
    )
    verb.add_argument(
        "--real",
        dest="adversarial_weights",
        type=float,
        nargs="+",
        metavar="WEIGHT",
        help="adversarial weight per data set (default: 0 for rendered people beside real ones, otherwise 1)",
    )
    verb.add_argument(
        "--validation-samples", type=make_integer_type(1), metavar="N", help="scored at each save (default: 16)"
    )
    verb.add_argument("--minutes", type=float, default=math.inf, help="save and stop after this long")
    verb.add_argument("--save-every", type=make_integer_type(1), default=250, metavar="STEPS")
    verb.add_argument("--workers", type=make_integer_type(0), default=1, help="data loader processes (default: 1)")


def _build_settings(options: Namespace) -> RunSettings:
    """Return the settings of --config, overridden by the other options."""
    from shature.training.config_file import read_config_file
    from shature.training.settings import RunSettings

    settings = RunSettings(
        getattr(options, "variant", None),
        options.preset,
        tuple(options.data),
        getattr(options, "start_from", None),
        options.validation_samples,
        training={name: value for name in _CONFIG_OPTIONS if (value := getattr(options, name)) is not None},
    )
    return read_config_file(options.config).merge(settings) if options.config else settings


def _build_trainer_options(options: Namespace) -> TrainerOptions:
    from shature.imageops.tensors import choose_device
    from shature.training.loop import TrainerOptions

    fit = getattr(options, "fit", False)
    return TrainerOptions(choose_device(options.device), options.minutes, fit, options.save_every, options.workers)


def list_variants(options: Namespace) -> None:
    """list the networks that can be trained, which come with weights, and the default's stages"""
    from shature.io.checkpoints import list_checkpoints
    from shature.models.registry import VARIANTS
    from shature.pipeline.stages import STAGES

    trained = {name: str(path) for name, path in list_checkpoints().items()}
    rows = [variant.to_json() | {"checkpoint": trained.get(variant.name)} for variant in VARIANTS.values()]
    rows += [stage.to_json() | {"checkpoint": trained.get("default")} for stage in STAGES.values()]
    lines = (f"{row['name']:36}{'trained' if row['checkpoint'] else '':9}{row['about']}" for row in rows)
    print(json.dumps(rows, indent=1) if options.json else "\n".join(lines))


def prepare_data(options: Namespace) -> None:
    """find the poses and labels of a directory of photos, for training"""
    from shature.data.prepare import Sources, prepare
    from shature.imageops.tensors import choose_device

    sources = Sources(**{name: getattr(options, name) for name in Sources.__dataclass_fields__})
    data = prepare(sources, options.output, choose_device(options.device), options.test_share)
    for reason in data.skipped.values():
        print(f"Skipped: {reason}", file=sys.stderr)
    for name, split in (("train", data.train), ("test", data.test)):
        print(f"{name}: {len(split.photos)} photos, {len(split.pairs)} pairs")


def train_generator(options: Namespace) -> None:
    """train a generator, or resume its training"""
    from shature.training.generator import train

    progress = train(
        {options.output: _build_settings(options).resolve(options.output)}, _build_trainer_options(options)
    )
    print(f"{progress.steps} steps done. Use the weights with `--checkpoint {options.output}`.")


def run_ablation(options: Namespace) -> None:
    """train variants at an equal budget, and write their table and figure"""
    from shature.evaluation.ablation import ablate
    from shature.evaluation.reports import table
    from shature.evaluation.seeds import ablate_with_seeds
    from shature.models.registry import SHIPPED_ABLATIONS

    settings, seeds = _build_settings(options), _list_seeds(options)
    if settings.variant:
        raise ShaTureError(f"{options.config} names one variant: remove that line, and give --variants.")
    if not settings.data:
        raise ShaTureError("There is no data to train on: name prepared data, or `builtin`.")
    options.images = options.images or settings.data[-1]
    run_configs = [
        replace(settings, variant=name, preset=settings.preset or "ablation").build_run_config()
        for name in dict.fromkeys(options.variants or SHIPPED_ABLATIONS)
    ]
    arguments = options.output, _build_trainer_options(options), build_evaluation(options)
    reports = ablate_with_seeds(run_configs, seeds, *arguments) if seeds else ablate(run_configs, *arguments)
    print(table(reports) if reports else "Time is up, and the runs are saved. The same command resumes them.")


def _list_seeds(options: Namespace) -> list[int]:
    """Return the distinct seeds of --seeds, where a single value is a count."""
    if not options.seeds:
        return []
    if options.seed is not None:
        raise ShaTureError("--seed and --seeds are both given: keep one.")
    seeds = range(options.seeds[0]) if len(options.seeds) == 1 else dict.fromkeys(options.seeds)
    if not 2 <= len(seeds) <= _MAX_SEED_COUNT:
        raise ShaTureError(f"--seeds needs from 2 to {_MAX_SEED_COUNT} different seeds, not {len(seeds)}.")
    return list(seeds)


def export_generator(options: Namespace) -> None:
    """write a generator as an ONNX file, checked against PyTorch"""
    from shature.pipeline.onnx_export import export_onnx

    difference = export_onnx(options.checkpoint, options.output, options.size and tuple(options.size), options.batch)
    print(f"Wrote {options.output}. ONNX Runtime differs from PyTorch by at most {difference:.1e}.")


def train_parser(options: Namespace) -> None:
    """train the parser's heads, and print their IoU on held-out photos"""
    from shature.data.prepared import PreparedData
    from shature.imageops.tensors import choose_device
    from shature.training.parser import train_parser

    if options.steps:
        datasets = [PreparedData.open(directory) for directory in options.data]
        train_parser(options.ccp, options.output, options.steps, choose_device(options.device), datasets)
    score_parser(Namespace(ccp=options.ccp, weights=options.output, device=options.device))


def score_parser(options: Namespace) -> None:
    """print a parser's IoU on held-out photos"""
    from shature.imageops.tensors import choose_device
    from shature.perception.parser import PARSER_FILE, Parser
    from shature.training.parser import score_parser

    parser = Parser(choose_device(options.device), options.weights or PARSER_FILE)
    print(json.dumps(score_parser(options.ccp, parser)))


def train_layout(options: Namespace) -> None:
    """train the layout network, and print its IoU on held-out pairs"""
    from shature.data.prepared import PreparedData
    from shature.imageops.tensors import choose_device
    from shature.training.layout import train_layout

    if options.steps:
        datasets = [PreparedData.open(directory) for directory in options.data]
        train_layout(datasets, options.output, options.steps, choose_device(options.device))
    score_layout(Namespace(data=options.data, weights=options.output))


def train_face(options: Namespace) -> None:
    """train the network that repaints a turned face"""
    from shature.data.prepared import PreparedData
    from shature.imageops.tensors import choose_device
    from shature.training.face import train_face

    datasets = [PreparedData.open(directory) for directory in options.data]
    train_face(datasets, options.output, options.steps, choose_device(options.device), options.features)


def score_layout(options: Namespace) -> None:
    """print the silhouette IoU on held-out pairs, before and after a layout network"""
    from shature.data.prepared import PreparedData
    from shature.training.layout import score_layout
    from shature.warping.layout import LAYOUT_FILE

    datasets = [PreparedData.open(directory) for directory in options.data]
    print(json.dumps(score_layout(datasets, options.weights or LAYOUT_FILE)))
