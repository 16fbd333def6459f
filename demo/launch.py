"""The app's command line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from shature.errors import ShaTureError
from shature.resources import ASSETS


def _parse_credentials(text: str) -> tuple[str, str]:
    user, _, password = text.partition(":")
    if not (user and password):
        raise argparse.ArgumentTypeError("expected USER:PASSWORD")
    return user, password


def _parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="The ShaTure app: re-pose and re-dress a photo in the browser.")
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1, this computer only)")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--share", action="store_true", help="also serve at a public gradio.live link")
    parser.add_argument("--auth", type=_parse_credentials, metavar="USER:PASSWORD", help="require a login")
    parser.add_argument(
        "--checkpoints",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="also offer the checkpoints and runs in this directory",
    )
    parser.add_argument(
        "--examples",
        type=Path,
        default=ASSETS / "examples",
        metavar="DIR",
        help="photos, or the subdirectories people/ face/ upper/ pants/",
    )
    parser.add_argument("--device", help="cpu, cuda or mps (default: the fastest available)")
    parser.add_argument(
        "--write-space", type=Path, metavar="DIR", help="write a Hugging Face Space to this new directory and exit"
    )
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse_options(arguments)
    try:
        if options.write_space:
            _export_space(options.write_space)
        else:
            _run_app(options)
    except ShaTureError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    return 0


def _export_space(output_directory: Path) -> None:
    from demo.space import write_space

    write_space(output_directory)
    names = sorted(path.stem for path in (output_directory / "checkpoints").iterdir())
    print(f"Wrote {output_directory} with the checkpoints {', '.join(names)}. Upload it to a Gradio Space.")


def _run_app(options: argparse.Namespace) -> None:
    from demo.storage import open_file_storage

    for name in ("SIGTERM", "SIGHUP"):  # raise KeyboardInterrupt, so that the server shuts down cleanly
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with open_file_storage() as storage:
        # Gradio reads these when it is imported.
        os.environ |= {"GRADIO_TEMP_DIR": str(storage.directory), "GRADIO_ANALYTICS_ENABLED": "False"}
        from demo.checkpoints import CheckpointRegistry
        from demo.examples import ExampleRegistry
        from demo.server import run_server
        from demo.service import Service

        checkpoints = CheckpointRegistry(options.checkpoints, options.device)
        service = Service(checkpoints, ExampleRegistry(options.examples), storage)
        _ = service.checkpoints.get_pipeline().analyser  # download and load the models before the first request
        run_server(service, host=options.host, port=options.port, share=options.share, credentials=options.auth)
