"""The public `/transfer` and `/animate` endpoints."""

from collections.abc import Awaitable, Callable
from functools import partial
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import gradio as gr

from demo.animations import MAX_KEY_POSE_COUNT, MEDIA_TYPES, render_frames, track_video
from demo.gradio_overrides import wait_for_disconnect
from demo.messages import sanitize_file_name, validate_choice, validate_plain_background, validate_preset
from demo.scheduler import ClientId, run_until_disconnect
from demo.service import Service
from demo.tasks import TaskContext
from shature.errors import ShaTureError
from shature.io.images import load_photo, save_image
from shature.io.video_writing import check_video_format, write_video
from shature.pipeline import Pipeline
from shature.pipeline.animation import check_timing
from shature.pipeline.backgrounds import BackgroundSpec
from shature.pipeline.pipeline import FRAMES, QUALITIES
from shature.pipeline.pose_sources import read_pose_source
from shature.structures.labels import ATTRIBUTES
from shature.structures.pose import Pose
from shature.structures.skeleton import complete_pose
from shature.structures.views import MAX_VIEW_COUNT

type Arguments = dict[str, Any]  # by parameter name; the values are untrusted

# Each endpoint's parameters with their defaults, in order. A new one goes last, because callers may pass by position.
_TRANSFER_DEFAULTS = {
    **dict.fromkeys(("person", "pose", "face", "upper", "pants")),
    "checkpoint": "default",
    "quality": "best",
    "background": "keep",
    "frame": "keep",
    "height": None,
    "output": "image",
    **dict.fromkeys(("outfit", "hair", "shoes", "views")),
}
_ANIMATE_DEFAULTS = {
    **dict.fromkeys(("person", "poses", "video")),
    "format": "mp4",
    "fps": 24,
    "seconds_per_pose": 1,
    **dict.fromkeys(("face", "upper", "pants", "outfit", "hair", "shoes", "views")),
    "checkpoint": "default",
    "quality": "fast",
    "background": "keep",
    "frame": "keep",
    "height": None,
}


def add_endpoints(service: Service) -> None:
    """Register both endpoints with the enclosing `gr.Blocks`."""

    def transfer(client: ClientId, arguments: Arguments) -> Awaitable[str]:
        """Re-pose and re-dress a photo of a person. Returns a PNG that is marked as AI-edited."""
        return service.scheduler.run_job(client, partial(_write_image, service, arguments))

    def animate(client: ClientId, arguments: Arguments) -> Awaitable[str]:
        """Move a person through key poses, or make them follow a video. Returns a file that is marked as AI-edited."""
        return service.tasks.run_task(client, partial(_write_animation, service, arguments))

    _register_endpoint(transfer, _TRANSFER_DEFAULTS)
    _register_endpoint(animate, _ANIMATE_DEFAULTS)


def _register_endpoint(handler: Callable[[ClientId, Arguments], Awaitable[str]], defaults: Arguments) -> None:
    """Publish `handler` under its name. Gradio reads the names and defaults of the parameters from a signature."""

    async def call_handler(*values: Any) -> str:
        request = values[-1]
        client = ClientId(request.client.host, str(request.session_hash))
        arguments = {
            name: default if value in (None, "") else value
            for (name, default), value in zip(defaults.items(), values[:-1], strict=True)
        }
        try:
            path = await run_until_disconnect(handler(client, arguments), wait_for_disconnect())
        except ShaTureError as error:
            raise gr.Error(str(error), print_exception=False) from error
        if path is None:
            raise gr.Error("The call was cancelled.", print_exception=False)
        return path

    parameters = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=Parameter.empty if name == "person" else default)
        for name, default in (defaults | {"request": None}).items()
    ]
    call_handler.__signature__, call_handler.__annotations__ = Signature(parameters), {"request": gr.Request}  # type: ignore[attr-defined]
    gr.Button(visible=False).click(
        call_handler,
        [_create_input(name, default) for name, default in defaults.items()],
        gr.File(label="result", visible=False),
        api_name=handler.__name__,
        api_description=handler.__doc__,
        concurrency_limit=None,  # `JobScheduler` applies the limit, per client
    )


def _create_input(name: str, default: Any) -> gr.components.Component:
    if name in ("person", "video", "views", *ATTRIBUTES):
        return gr.File(label=name, file_count="multiple" if name == "views" else "single", visible=False)
    if name in ("pose", "poses", "background"):  # passes its value through unchanged: a name, a file or a list
        return gr.HTML(default, label=name, visible=False)
    return (gr.Textbox if isinstance(default, str) else gr.Number)(default, label=name, visible=False)


def _resolve_upload(service: Service, file: Any) -> tuple[Path, str]:
    """Return the path and display name of a file argument, which must be in the service's storage."""
    path = Path(str(file.get("path") if isinstance(file, dict) else file))
    if not service.storage.contains_file(path):
        raise ShaTureError("A file must be uploaded with the call: pass it as `handle_file(path)`.")
    return path, sanitize_file_name(path)


def _load_pose(service: Service, pipeline: Pipeline, value: Any) -> str | Pose | None:
    """Return a preset's name, the complete pose in an uploaded file, or None for the photo's own."""
    if not isinstance(value, dict):
        return validate_preset(value) if value else None
    path, name = _resolve_upload(service, value)
    return complete_pose(read_pose_source(path, name, pipeline.preprocessor), name)


def _load_shared_arguments(service: Service, pipeline: Pipeline, arguments: Arguments) -> Arguments:
    """Return the keyword arguments that `Pipeline.transfer` and `Pipeline.animate` share, with photos analyzed."""
    background = arguments["background"]
    loaded = {
        "quality": validate_choice("quality", arguments["quality"], QUALITIES),
        "frame": validate_choice("frame", arguments["frame"], FRAMES),
        "height": arguments["height"],
        "background": BackgroundSpec(replacement=load_photo(*_resolve_upload(service, background)))
        if isinstance(background, dict)
        else validate_plain_background(background),
    }
    view_uploads = [_resolve_upload(service, file) for file in arguments["views"] or []]
    if len(view_uploads) > MAX_VIEW_COUNT:
        raise ShaTureError(f"There are {len(view_uploads)} views, above the limit of {MAX_VIEW_COUNT}: use fewer.")
    views = [pipeline.analyse_view(path, name=name) for path, name in view_uploads]
    path, name = _resolve_upload(service, arguments["person"])
    loaded["person"] = pipeline.analyse(path, views=views, name=name)
    for slot in ATTRIBUTES:
        if arguments[slot]:
            path, name = _resolve_upload(service, arguments[slot])
            loaded[slot] = pipeline.reference(path, slot, name=name)
    return loaded


def _write_image(service: Service, arguments: Arguments) -> str:
    pipeline = service.checkpoints.get_pipeline(arguments["checkpoint"])
    output = validate_choice("output", arguments["output"], ("image", "mask"))
    pose = _load_pose(service, pipeline, arguments["pose"])
    result = pipeline.transfer(pose=pose, **_load_shared_arguments(service, pipeline, arguments))
    save_image(getattr(result, output), path := service.storage.create_result_path())
    return str(path)


def _write_animation(service: Service, arguments: Arguments, context: TaskContext) -> str:
    pipeline = service.checkpoints.get_pipeline(arguments["checkpoint"])
    file_format, fps = validate_choice("format", arguments["format"], MEDIA_TYPES), arguments["fps"]
    values = arguments["poses"] or []
    if not (isinstance(values, list) and len(values) <= MAX_KEY_POSE_COUNT):
        raise ShaTureError(f"The poses must be a list of at most {MAX_KEY_POSE_COUNT} presets or files.")
    if bool(values) == bool(arguments["video"]):
        raise ShaTureError("An animation needs either poses or a video: give exactly one of them.")
    check_timing(fps, arguments["seconds_per_pose"], len(values))
    check_video_format(f"shature.{file_format}", fps, is_transparent=arguments["background"] == "transparent")
    loaded = context.run_job(partial(_load_shared_arguments, service, pipeline, arguments))
    if values:
        loaded["poses"] = [context.run_job(partial(_load_pose, service, pipeline, value)) for value in values]
    else:
        loaded["video"] = track_video(context, pipeline, *_resolve_upload(service, arguments["video"]))
    animation = context.run_job(
        partial(pipeline.animate, fps=fps, seconds_per_pose=arguments["seconds_per_pose"], **loaded)
    )
    path = service.storage.create_result_path(file_format)
    write_video(render_frames(context, animation), len(animation), fps, path)
    return str(path)
