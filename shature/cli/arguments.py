"""Argument definitions and checks that several subcommands share."""

import argparse
import gc
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

from shature.errors import ShaTureError
from shature.io.files import PathLike
from shature.resources import BUILTIN_DATA

if TYPE_CHECKING:
    from shature.pipeline import Pipeline

REFERENCES = {
    "face": "face and hair",
    "upper": "upper clothes",
    "pants": "pants or skirt",
    "outfit": "whole outfit",
    "hair": "hair",
    "shoes": "shoes",
}

type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


class StoreOnce(argparse.Action):
    """Store an option whose default is None, and refuse a second occurrence instead of dropping the first."""

    @override
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        if (previous := getattr(namespace, self.dest)) is not None:
            raise ShaTureError(f"{option_string} is given more than once ({previous}, {values}): keep one value.")
        setattr(namespace, self.dest, values)


def add_subcommand(
    subparsers: Subparsers, name: str, run: Callable[[argparse.Namespace], None], *, device: bool = True
) -> argparse.ArgumentParser:
    """Add the subcommand `name`, with the docstring of `run` as its help and `--device` if `device` is set."""
    parser = subparsers.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    if device:
        parser.add_argument("--device", help="cpu, cuda or mps (default: the fastest available)")
    return parser


def add_output(parser: argparse.ArgumentParser, help_text: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, help=help_text)


def add_checkpoint(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint", default="default", help="a bundled checkpoint's name, a file or a run directory"
    )


def load_pipeline(options: argparse.Namespace) -> Pipeline:
    """Return the pipeline for `--checkpoint` and `--device`."""
    if "torch" not in sys.modules:
        # The imported objects live as long as the process, so the collector need not scan them, now or at exit.
        gc.disable()
        import_module("shature.pipeline")
        gc.freeze()
        gc.enable()
    from shature.pipeline import Pipeline

    return Pipeline.load(options.checkpoint, options.device)


def add_references(parser: argparse.ArgumentParser) -> None:
    """Add the options that `analyse_photos` reads, except `person`."""
    view_options: dict[str, Any] = {"action": "append", "default": [], "type": Path, "metavar": "PHOTO"}
    parser.add_argument("--view", help="another photo of the person, such as from behind; repeatable", **view_options)
    for name, description in REFERENCES.items():
        parser.add_argument(
            f"--{name}", action=StoreOnce, type=Path, metavar="PHOTO", help=f"take the {description} from this photo"
        )
        parser.add_argument(f"--{name}-view", help=f"another photo of --{name}; repeatable", **view_options)


def analyse_photos(pipeline: Pipeline, options: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `Pipeline.transfer` for the person and the references, with their views."""
    photos = {"person": pipeline.analyse(options.person, views=options.view)}
    for name in REFERENCES:
        views = getattr(options, f"{name}_view")
        if path := getattr(options, name):
            photos[name] = pipeline.reference(path, name, views=views)
        elif views:
            raise ShaTureError(f"--{name}-view is given without --{name}: add the main photo.")
    return photos


def add_rendering_options(
    parser: argparse.ArgumentParser, *, quality: str = "best", height_limit: str = "50 megapixels"
) -> None:
    """Add `--checkpoint` and the options that `get_rendering_arguments` reads."""
    add_checkpoint(parser)
    parser.add_argument(
        "--background", default="keep", help="keep (the default), transparent, a color such as '#336699', or a photo"
    )
    parser.add_argument(
        "--frame", choices=("keep", "expand"), default="keep", help="expand pads the photo for a wide pose"
    )
    parser.add_argument(
        "--quality", choices=("fast", "best"), default=quality, help=f"fast skips the generator (default: {quality})"
    )
    parser.add_argument("--height", type=int, help=f"in pixels (default: the photo's own, within {height_limit})")
    parser.add_argument("--no-retarget", action="store_true", help="do not fit the pose to the person's proportions")


def get_rendering_arguments(options: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `Pipeline.transfer` for the options of `add_rendering_options`."""
    arguments = {name: getattr(options, name) for name in ("background", "frame", "quality", "height")}
    return arguments | {"retarget": not options.no_retarget}


def add_photos(parser: argparse.ArgumentParser, optional_help: str | None = None) -> None:
    """Add `--images`, `--pairs` and `--annotations`. `--images` is required unless `optional_help` describes it."""
    help_text = optional_help or "a directory of photos"
    parser.add_argument(
        "--images", type=parse_data_directory, required=not optional_help, metavar="DIR", help=help_text
    )
    parser.add_argument("--pairs", type=Path, metavar="CSV", help="a table with the columns `from` and `to`")
    parser.add_argument(
        "--annotations",
        type=Path,
        nargs="+",
        default=(),
        help="PATN-style keypoint tables, or a directory of OpenPose JSON files",
    )


def parse_data_directory(text: str) -> Path:
    """Parse a data directory argument, in which `builtin` is the bundled data set."""
    return BUILTIN_DATA if text == "builtin" else Path(text)


def make_integer_type(minimum: int) -> Callable[[str], int]:
    """Return an argparse type for integers of `minimum` or more."""

    def integer(text: str) -> int:  # argparse quotes this name: "invalid integer value"
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"{text} is below the minimum of {minimum}")
        return int(text)

    return integer


def protect_inputs(output: Path, *inputs: PathLike | None) -> None:
    """Raise `ShaTureError` if `output` is one of `inputs`, also through a symbolic or hard link."""
    output = output.resolve()  # `missing/../a.png` exists once its parent directory has been created
    if output.exists() and any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise ShaTureError(f"{output} is also an input, and would be overwritten: choose another output.")
