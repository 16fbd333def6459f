"""Subcommands for a single photo, and `download`."""

from argparse import Namespace
from pathlib import Path

from shature.cli.arguments import (
    StoreOnce,
    Subparsers,
    add_output,
    add_references,
    add_rendering_options,
    add_subcommand,
    analyse_photos,
    get_rendering_arguments,
    load_pipeline,
)
from shature.errors import ShaTureError


def add_subcommands(subparsers: Subparsers) -> None:
    parser = add_subcommand(subparsers, "transfer", run_transfer)
    parser.add_argument("person", type=Path, help="a photo")
    add_output(parser, "a .png, .jpg or .webp file")
    parser.add_argument(
        "--pose", action=StoreOnce, help="a preset such as walk+wave, a photo or a pose file (default: keep the pose)"
    )
    add_references(parser)
    add_rendering_options(parser)

    parser = add_subcommand(subparsers, "pose", run_pose, device=False)
    parser.add_argument("photo", type=Path)
    add_output(parser, "a .json file")

    parser = add_subcommand(subparsers, "parse", run_parse)
    parser.add_argument("photo", type=Path)
    add_output(parser, "a .png file")

    add_subcommand(subparsers, "download", run_download, device=False)


def run_transfer(options: Namespace) -> None:
    """put a person in another pose or other clothes"""
    pipeline = load_pipeline(options)
    result = pipeline.transfer(
        pose=options.pose, **analyse_photos(pipeline, options), **get_rendering_arguments(options)
    )
    result.save(options.output)


def run_pose(options: Namespace) -> None:
    """write a photo's skeleton as OpenPose JSON"""
    from shature.io.images import load_photo
    from shature.io.pose_files import write_pose
    from shature.perception.people import PoseFinder

    photo = load_photo(options.photo)
    skeleton, visibility = PoseFinder()(photo)[0]
    write_pose(skeleton.select_joints(visibility).transform(photo.downscale_factor, size=photo.size), options.output)


def run_parse(options: Namespace) -> None:
    """write a photo's eight labels as a palette PNG"""
    from PIL import Image

    from shature.imageops.tensors import choose_device
    from shature.io.images import load_photo, save_image
    from shature.perception.analyser import Analyser
    from shature.structures.labels import PALETTE, PUBLIC_COUNT

    if options.output.suffix.lower() != ".png":
        raise ShaTureError(f"Can't write {options.output}: a label map needs the suffix .png.")
    photo = load_photo(options.photo)
    image = Image.fromarray(Analyser(choose_device(options.device))(photo).labels)
    image.putpalette(PALETTE[:PUBLIC_COUNT].tobytes())
    save_image(image, options.output, edited=False)


def run_download(options: Namespace) -> None:
    """download the pose model and the parser's backbone, for later use offline"""
    from shature.io.downloads import download_blazepose, download_dino

    print(*download_blazepose(), download_dino(), sep="\n")
