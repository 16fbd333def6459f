"""The `animate` subcommand."""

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


def add_subcommands(subparsers: Subparsers) -> None:
    parser = add_subcommand(subparsers, "animate", run_animate)
    parser.add_argument("person", type=Path, help="a photo")
    add_output(parser, "a .mp4, .webp or .gif file")
    motion = parser.add_mutually_exclusive_group(required=True)
    motion.add_argument(
        "--poses", action="extend", nargs="+", metavar="POSE", help="key poses; `keep` is the photo's own pose"
    )
    motion.add_argument("--video", action=StoreOnce, type=Path, help="follow the person in a video of up to 60 s")
    parser.add_argument("--fps", type=int, default=24, help="frames a second (default: 24)")
    parser.add_argument("--seconds-per-pose", type=float, default=1.0, help="between two key poses (default: 1)")
    add_references(parser)
    add_rendering_options(parser, quality="fast", height_limit="1280 a side")


def run_animate(options: Namespace) -> None:
    """move a person through key poses, or like the person in a video"""
    from shature.io.video_writing import check_video_format

    check_video_format(options.output, options.fps, is_transparent=options.background == "transparent")
    pipeline = load_pipeline(options)
    animation = pipeline.animate(
        poses=options.poses and [None if pose == "keep" else pose for pose in options.poses],
        video=options.video,
        fps=options.fps,
        seconds_per_pose=options.seconds_per_pose,
        **analyse_photos(pipeline, options),
        **get_rendering_arguments(options),
    )
    animation.save(options.output, progress=True)
