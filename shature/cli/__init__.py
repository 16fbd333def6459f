"""The `shature` command. Each subcommand imports its dependencies when it runs, so that `--help` is fast."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from shature.cli import animation, batch, evaluation, inference, training
from shature.cli.arguments import protect_inputs
from shature.errors import ShaTureError

# The optional modules of each extra in pyproject.toml
_EXTRA_MODULES = {
    "train": ("accelerate", "skimage", "tensorboard", "timm", "torch_fidelity", "torchmetrics", "torchvision"),
    "openpose": ("controlnet_aux", "matplotlib"),
    "export": ("onnx", "onnxruntime", "onnxscript"),
    "render": ("anny", "moderngl"),
    "dev": ("playwright",),
}
_EXIT_INTERRUPTED, _EXIT_BROKEN_PIPE = 130, 141  # 128 plus the signal number, as shells report them


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand and return the exit status. An error that the user can fix is one line on stderr."""
    parser = argparse.ArgumentParser(
        prog="shature", description="Re-pose and re-dress a photo of a person.", suggest_on_error=True
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (inference, batch, animation, training, evaluation):
        module.add_subcommands(subparsers)
    options = argparse.Namespace()
    try:
        parser.parse_args(arguments, options)
        _protect_input_files(options)
        options.run(options)
        sys.stdout.flush()
        return 0
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has exited
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return _EXIT_BROKEN_PIPE
    except ShaTureError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        message = _describe_missing_module(error)
    except OSError as error:  # for example, the disk fills up while a log is written
        path = error.filename or getattr(options, "output", "a file")
        message = f"Can't use {path} ({error.strerror or error}): check the path and the free disk space."
    print(message, file=sys.stderr)
    return 1


def _protect_input_files(options: argparse.Namespace) -> None:
    """For every subcommand, refuse an `--output` that is the same file as any other argument."""
    arguments = dict(vars(options))
    if output := arguments.pop("output", None):
        values = (item for value in arguments.values() for item in (value if isinstance(value, list) else [value]))
        paths = (Path(item) for item in values if isinstance(item, str | Path))
        protect_inputs(output, *filter(Path.is_file, paths))


def _describe_missing_module(error: ModuleNotFoundError) -> str:
    package = (error.name or "").partition(".")[0]
    for extra, packages in _EXTRA_MODULES.items():
        if package in packages:
            return (
                f"This command needs {package}, from the {extra} extra: "
                f"run `make install ARGS=--extra={extra}` or `pip install '.[{extra}]'` in the project's directory."
            )
    return f"Can't import a dependency ({error}): reinstall ShaTure."
