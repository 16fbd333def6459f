"""The methods that the page calls. Each maps one request message to one response; the page owns the editing state."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any
from weakref import WeakSet

import numpy as np
from PIL import Image, ImageOps

from demo.animations import render_animation, track_video
from demo.checkpoints import CheckpointRegistry
from demo.examples import SLOT_DIRECTORIES, ExampleRegistry
from demo.figures import MAX_FIGURE_ROW_COUNT, export_comparison
from demo.messages import (
    BRUSH_LABELS,
    MAX_UPLOAD_BYTES,
    Message,
    decode_upload,
    encode_data_url,
    encode_image_url,
    encode_pose_message,
    encode_preview_url,
    encode_thumbnail,
    encode_track,
    validate_choice,
    validate_preset,
)
from demo.scenes import MAX_SIDE_PIXELS, SceneParser
from demo.scheduler import ClientId, JobScheduler, Priority
from demo.sessions import PhotoExpiredError, SessionStore
from demo.storage import FileStorage
from demo.tasks import TaskContext, TaskRegistry
from shature.errors import ShaTureError
from shature.io.images import ImageSource, load_photo
from shature.io.pose_files import decode_pose, serialize_pose
from shature.io.pose_image import COLORS, draw_pose_image
from shature.pipeline.inspection import describe_views, inspect_transfer
from shature.pipeline.pose_sources import read_pose_source
from shature.structures.labels import ATTRIBUTES, PALETTE
from shature.structures.person import Person
from shature.structures.pose import BONES, MIRRORED_JOINTS, HandShape, Joint
from shature.structures.presets import load_gestures, load_presets
from shature.structures.skeleton import complete_pose
from shature.structures.views import MAX_VIEW_COUNT, list_views

_THUMBNAIL_SIDE_PIXELS = 240
_IMAGE_FORMATS = {"png": "PNG", "jpg": "JPEG", "mask": "PNG"}


class Service:
    def __init__(self, checkpoints: CheckpointRegistry, examples: ExampleRegistry, storage: FileStorage) -> None:
        self.checkpoints, self.examples, self.storage = checkpoints, examples, storage
        self.sessions, self.scheduler = SessionStore(), JobScheduler()
        self.tasks, self._parse_scene = TaskRegistry(self.scheduler), SceneParser(checkpoints, self.sessions)
        self._analyze_example = cache(lambda slot, path: self._analyze_photo(slot, path, path.name))
        self._warmed_up_people: WeakSet[Person] = WeakSet()

    async def handle_request(self, client: ClientId, request: object) -> Message:
        """Call `request["method"]`. A `ShaTureError` is returned as {"error": message, "expired": bool}."""
        try:
            return await self._dispatch_request(client, request if isinstance(request, dict) else {})
        except ShaTureError as error:
            return {"error": str(error), "expired": isinstance(error, PhotoExpiredError)}

    async def _dispatch_request(self, client: ClientId, request: Message) -> Message:
        def run_job(function: Callable[[], Any], *, is_preview: bool = False) -> Any:
            priority = Priority.PREVIEW if is_preview else Priority.NORMAL
            return self.scheduler.run_job(client, function, Priority.BACKGROUND if request.get("isBatch") else priority)

        match request.get("method"):
            case "get_catalog":
                return await asyncio.to_thread(self._get_catalog)
            case "list_checkpoints":
                return await asyncio.to_thread(self.checkpoints.describe_checkpoints)
            case "upload_photo":
                return await run_job(partial(self._upload_photo, client, request))
            case "select_person":
                return await run_job(partial(self._select_person, client, request))
            case "delete_photo":
                self.sessions.delete_entry(request.get("key"))
                return {}
            case "get_labels":
                return await run_job(partial(self._get_labels, request))
            case "resolve_pose":
                return await run_job(partial(self._resolve_pose, request), is_preview="preset" in request)
            case "complete_pose":
                return await run_job(partial(self._complete_pose, request), is_preview=True)
            case "render_result":
                is_preview = (request.get("size"), request.get("quality")) == ("preview", "fast")
                return await run_job(partial(self._render_result, request), is_preview=is_preview)
            case "inspect_stages":
                return await run_job(partial(self._inspect_stages, request))
            case "export_image":
                return await run_job(partial(self._export_image, request))
            case "export_pose":
                return await run_job(partial(self._export_pose, request))
            case "export_comparison":
                return await export_comparison(run_job, self._parse_scene, request)
            case "start_tracking":
                return {"task": self.tasks.start_task(client, partial(self._track_video, request))}
            case "start_animation":
                scene = await run_job(partial(self._parse_scene, request))
                task = partial(render_animation, scene=scene, request=request, temporary_root=self.storage.directory)
                return {"task": self.tasks.start_task(client, task)}
            case "poll_task":
                return await self.tasks.poll_task(request.get("task"))
            case "cancel_task":
                self.tasks.cancel_task(request.get("task"))
                return {}
        raise ShaTureError("The request has no known method: reload the page.")

    def _get_catalog(self) -> Message:
        return {
            "jointNames": [joint.name.lower().replace("r_", "right ").replace("l_", "left ") for joint in Joint],
            "mirroredJoints": MIRRORED_JOINTS,
            "bones": BONES,
            "colors": [f"rgb{color}" for color in COLORS],
            "presets": {name: encode_pose_message(pose) for name, pose in load_presets().items()},
            "gestures": list(load_gestures()),
            "handShapes": list(HandShape),
            "labelColors": {name: f"rgb{tuple(PALETTE[label].tolist())}" for name, label in BRUSH_LABELS.items()},
            "examples": self.examples.thumbnails,
            **self.checkpoints.describe_checkpoints(),
            "maxFigureRowCount": MAX_FIGURE_ROW_COUNT,
            "maxViewCount": MAX_VIEW_COUNT,
            "maxUploadBytes": MAX_UPLOAD_BYTES,
        }

    def _upload_photo(self, client: ClientId, request: Message) -> Message:
        """Store an uploaded file or a listed example: the person, another view, a reference or a background."""
        slot = validate_choice("slot", request.get("slot"), [*SLOT_DIRECTORIES, "view", "backgroundPhoto"])
        if slot == "backgroundPhoto":
            return {"key": self.sessions.add_entry(client, load_photo(*decode_upload(request)))}
        if slot == "view":
            content, name = decode_upload(request)
            view = self.checkpoints.get_pipeline().analyse_view(content, name=name)
            thumbnail = encode_thumbnail(view.photo.pixels, _THUMBNAIL_SIDE_PIXELS)
            return {"key": self.sessions.add_entry(client, view), "image": thumbnail}
        if "example" in request:
            # Copied so that this client's references are not cached with the shared example.
            person = replace(self._analyze_example(slot, self.examples.get_path(slot, request["example"])))
        else:
            person = self._analyze_photo(slot, *decode_upload(request))
        return self._store_photo(client, slot, person)

    def _select_person(self, client: ClientId, request: Message) -> Message:
        """Analyze and store the "index"-th largest person of a stored photo."""
        photo, index = self.sessions.get_person(request.get("person")).photo, request.get("index")
        person = self.checkpoints.get_pipeline().analyser(photo, index=index if isinstance(index, int) else 0)
        return self._store_photo(client, "person", person)

    def _analyze_photo(self, slot: str, source: ImageSource, name: str) -> Person:
        pipeline = self.checkpoints.get_pipeline()
        return pipeline.analyse(source, name=name) if slot == "person" else pipeline.reference(source, slot, name=name)

    def _store_photo(self, client: ClientId, slot: str, person: Person) -> Message:
        """Return the stored photo's key and what the page displays of it."""
        key = self.sessions.add_entry(client, person)
        if slot != "person":
            return {"key": key, "image": encode_thumbnail(person.crop_labels(ATTRIBUTES[slot]), _THUMBNAIL_SIDE_PIXELS)}
        return {
            "key": key,
            "image": encode_thumbnail(person.photo.pixels, MAX_SIDE_PIXELS["view"]),
            "frameSize": person.photo.frame,
            "photoSize": person.photo.size,
            "pose": encode_pose_message(person.skeleton),
            "personBoxes": [[*pose.points.min(0), *pose.points.max(0)] for pose in person.all_poses],
        }

    def _get_labels(self, request: Message) -> Message:
        """Return the parser's labels as a palette image."""
        image = Image.fromarray(self.sessions.get_person(request.get("person")).classes)
        image.putpalette(PALETTE.tobytes())
        return {"image": encode_image_url(image, "PNG", edited=False)}

    def _resolve_pose(self, request: Message) -> Message:
        """Return a "preset", or the pose of an uploaded photo or JSON file, retargeted to the person.

        A gesture without a stance is applied to the request's "pose", if it has one.
        """
        scene = self._parse_scene(request)
        if "preset" in request:
            posed_scene = replace(scene, person=replace(scene.person, skeleton=scene.complete_pose()))
            return encode_pose_message(posed_scene.fit_pose(validate_preset(request["preset"])))
        content, name = decode_upload(request)
        source = decode_pose(content.getvalue(), name) if name.lower().endswith(".json") else content
        pose = complete_pose(read_pose_source(source, name, scene.pipeline.preprocessor), name)
        return encode_pose_message(scene.fit_pose(pose))

    def _complete_pose(self, request: Message) -> Message:
        return encode_pose_message(self._parse_scene(request).complete_pose())

    def _render_result(self, request: Message) -> Message:
        """Return the result, its bounds in the photo's pixels, the completed pose, and the duration of rendering."""
        scene = self._parse_scene(request, request.get("size", "view"))
        if (primary := list_views(scene.person)[0]) not in self._warmed_up_people:
            scene.pipeline.warm_up(primary)  # excludes per-photo work from the duration, and from the first drag
            self._warmed_up_people.add(primary)
        start_time = time.perf_counter()
        result = scene.render_result()
        milliseconds = round(1000 * (time.perf_counter() - start_time))
        corner, end = np.array(result.photo_box).reshape(2, 2)
        bounds = np.array([-corner, result.image.size]) * scene.person.photo.frame / (end - corner)
        return {
            "image": encode_preview_url(result.image),
            "bounds": bounds.ravel().tolist(),  # x, y, width and height
            "pose": encode_pose_message(scene.complete_pose()),
            "milliseconds": milliseconds,
        }

    def _inspect_stages(self, request: Message) -> Message:
        """Return "sections": each a title, and its "views" with their image, explanation and color key."""
        scene = self._parse_scene(request, "compare")
        views = inspect_transfer(scene.pipeline, scene.person, pose=scene.pose, **scene.options)
        sections = describe_views(views, scene.person)
        for section in sections:
            for view in section["views"]:
                view["image"] = encode_image_url(view["image"], "PNG")
        return {"sections": sections}

    def _export_image(self, request: Message) -> Message:
        """Return the result or its mask at the photo's own size as a "file" in "format", and a "thumbnail"."""
        file_format = validate_choice("format", request.get("format"), _IMAGE_FORMATS)
        scene = self._parse_scene(request)
        if (file_format, scene.options["background"]) == ("jpg", "transparent"):
            raise ShaTureError("JPEG has no transparency: choose PNG.")
        result = scene.render_result()
        image = result.mask if file_format == "mask" else result.image
        assert image is not None
        thumbnail = ImageOps.contain(image, (_THUMBNAIL_SIDE_PIXELS,) * 2, Image.Resampling.BOX)
        return {
            "file": encode_image_url(image, _IMAGE_FORMATS[file_format]),
            "thumbnail": encode_preview_url(thumbnail),
        }

    def _export_pose(self, request: Message) -> Message:
        """Return the pose as OpenPose JSON if "format" is "json", or else as a ControlNet skeleton image."""
        scene = self._parse_scene(request)
        pose = scene.pose or scene.person.skeleton
        if request.get("format") == "json":
            return {"file": encode_data_url(json.dumps(serialize_pose(pose)).encode(), "application/json")}
        return {"file": encode_image_url(draw_pose_image(pose), "PNG", edited=False)}

    def _track_video(self, request: Message, context: TaskContext) -> Message:
        return encode_track(track_video(context, self.checkpoints.get_pipeline(), *decode_upload(request)))
