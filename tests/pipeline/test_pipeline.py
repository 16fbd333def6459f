"""The shipped weights on the bundled people, none of whom they were trained on."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from shature import Joint, Label, Pipeline, Pose, ShaTureError
from shature.imageops import geometry, tensors
from shature.imageops.morphology import dilate_mask
from shature.io.checkpoints import list_checkpoints
from shature.io.images import load_photo
from shature.models.registry import DEFAULT, VARIANTS, build_generator
from shature.models.signals import Inputs, Output
from shature.perception import parser
from shature.perception.analyser import Analyser
from shature.perception.people import DetectedPerson
from shature.pipeline import runtime
from shature.pipeline.encoding import crop_to_window, encode_scene
from shature.structures import skeleton
from shature.structures.labels import ATTRIBUTES, SKIN
from shature.structures.presets import load_presets
from shature.structures.rig import BodyPart, Rig
from tests.conftest import get_example_path, get_median_color

J = Joint
GREEN_SHORTS = (93, 107, 71)


def interpolate_joints(pose, first, second, fraction=0.5):
    return pose.points[first] + fraction * (pose.points[second] - pose.points[first])


def is_close(color, other, tolerance=40):
    return np.abs(np.subtract(color, other)).max() < tolerance


def test_labels_lie_where_the_skeleton_says(man):
    assert man.labels.shape == man.photo.size[::-1]
    bones = {
        Label.FACE: (J.NOSE, J.NOSE),
        Label.UPPER: (J.NECK, J.L_HIP),
        Label.ARMS: (J.L_ELBOW, J.L_WRIST),
        Label.PANTS: (J.L_HIP, J.L_HIP),
        Label.LEGS: (J.L_KNEE, J.L_ANKLE),
    }
    for label, joints in bones.items():
        x, y = (interpolate_joints(man.pose, *joints) + np.array([0, 40 * (label == Label.PANTS)])).astype(int)
        assert man.labels[y, x] == label


def test_joints_below_the_frame_are_missing(pipe):
    person = pipe.analyse(get_example_path("black-hair"))
    assert np.isnan(person.pose.points[[J.L_KNEE, J.R_ANKLE]]).all()
    assert person.pose.present[[J.NOSE, J.L_SHOULDER]].all()


def test_an_unchanged_pose_returns_the_photo(pipe, man):
    for pose in (None, Pose(man.pose.points, man.pose.size, man.pose.depth)):
        assert np.array_equal(pipe.transfer(man, pose, retarget=False).image, man.photo.pixels)


def test_a_new_pose_is_read_back_from_the_result(pipe, man):
    result = pipe.transfer(man, "wave")
    found = pipe.analyse(result.image).pose
    assert result.image.size == man.photo.size
    for a, b in ((J.R_SHOULDER, J.R_ELBOW), (J.R_ELBOW, J.R_WRIST)):
        requested, drawn = (geometry.normalize_vector(pose.points[b] - pose.points[a]) for pose in (result.pose, found))
        assert requested @ drawn > np.cos(np.radians(15))
    vacated = interpolate_joints(man.pose, J.R_ELBOW, J.R_WRIST, 0.8)
    assert is_close(get_median_color(result.image, vacated), get_median_color(man.photo.pixels, vacated - (70, 0)), 12)
    assert np.array_equal(np.asarray(result.image)[:, -60:], man.photo.pixels[:, -60:])


def test_moving_one_arm_leaves_face_and_legs_untouched(pipe, man):
    points = man.skeleton.points.copy()
    points[J.L_WRIST] = points[J.L_ELBOW] + (110, 0)
    image = np.asarray(pipe.transfer(man, Pose(points, man.pose.size, man.pose.depth), retarget=False).image)
    changed = (image != man.photo.pixels).any(2)
    assert changed.any()
    assert not changed[np.isin(man.labels, (Label.FACE, Label.HAIR, Label.LEGS, Label.SHOES))].any()


def test_long_sleeves_cover_bare_arms_and_the_shorts_stay(pipe, man):
    image = pipe.transfer(man, upper=get_example_path("zigzag-jumper")).image
    x, y = interpolate_joints(man.pose, J.L_ELBOW, J.L_WRIST, 0.3).astype(int)
    assert pipe.analyse(image).labels[y, x] == Label.UPPER
    assert np.asarray(image)[y - 25 : y + 25, x].std(0).min() > 15  # the zigzag is there
    assert is_close(get_median_color(image, interpolate_joints(man.pose, J.L_HIP, J.L_KNEE, 0.35)), GREEN_SHORTS)


def test_uncovered_legs_have_this_persons_tone(pipe, man):
    person = pipe.analyse(get_example_path("striped-top"))
    image = pipe.transfer(person, pants=man).image
    assert is_close(get_median_color(image, interpolate_joints(person.pose, J.L_HIP, J.L_KNEE, 0.35)), GREEN_SHORTS)
    assert is_close(
        get_median_color(image, interpolate_joints(person.pose, J.L_KNEE, J.L_ANKLE, 0.4)), (215, 170, 145), 50
    )


def test_a_face_comes_with_its_hair_and_leaves_the_rest(pipe, man):
    image = np.asarray(pipe.transfer(man, face=get_example_path("blonde-bob")).image)
    hair = pipe.analyse(Image.fromarray(image)).labels == Label.HAIR
    assert np.median(image[hair, 0]) > 100
    chest = int(interpolate_joints(man.pose, J.NECK, J.L_HIP, 0.4)[1])
    far_from_skin = ~dilate_mask(np.isin(man.labels, SKIN), 20)[chest:]
    assert np.array_equal(image[chest:][far_from_skin], man.photo.pixels[chest:][far_from_skin])


def test_a_back_view_shows_neither_face_nor_print(pipe, man):
    result = pipe.transfer(man, "back")
    x, y = (result.pose.points[J.NECK] * 0.62 + result.pose.pelvis * 0.38).astype(int)
    assert np.ptp(np.asarray(result.image)[y - 30 : y + 30, x - 30 : x + 30].astype(int), axis=2).max() < 45
    assert get_median_color(result.image, interpolate_joints(result.pose, J.L_EAR, J.R_EAR)).max() < 85


def test_a_photo_of_legs_alone_is_a_pants_reference(pipe, man):
    legs = Image.open(get_example_path("red-trousers")).crop((130, 390, 580, 1024))
    red, green, _ = get_median_color(
        pipe.transfer(man, pants=legs).image, interpolate_joints(man.pose, J.L_KNEE, J.L_ANKLE, 0.3)
    )
    assert red > 2 * green


def test_the_skeleton_of_legs_alone_lies_on_the_legs(pipe, man, monkeypatch):
    """This holds even if the estimator falsely detects a small person in them."""
    legs, analyser = (
        load_photo(Image.open(get_example_path("red-trousers")).crop((130, 390, 580, 1024))),
        Analyser(pipe.device),
    )
    false_detection = DetectedPerson(man.skeleton.transform(0.2, np.array([120, 150]), legs.frame), man.visibility)
    monkeypatch.setattr(analyser, "find_people", lambda _: [false_detection])
    points = analyser.estimate_skeleton(legs).points
    assert points[J.L_HIP, 1] < 200 < 480 < points[J.L_ANKLE, 1]


def test_a_pose_comes_from_legs_alone_but_not_from_a_garment(pipe, man):
    legs = Image.open(get_example_path("red-trousers")).crop((130, 390, 580, 1024))
    assert pipe.resolve_pose(man, legs).points[J.L_ANKLE] == pytest.approx(man.pose.points[J.L_ANKLE], abs=80)
    top = Image.fromarray(np.pad(man.crop_labels((Label.UPPER,)), ((30,), (30,), (0,)), constant_values=255))
    with pytest.raises(ShaTureError, match="No person"):
        pipe.resolve_pose(man, top)
    assert pipe.analyser.estimate_skeleton(load_photo(top)).present.all()  # a benchmark's target is still drawn


def test_every_preset_works_on_a_half_body_photo_on_white(pipe):
    person = pipe.analyse(get_example_path("daisies"))
    for name in load_presets():
        image = np.asarray(pipe.transfer(person, name, background="white", height=128).image)
        assert image.shape == (128, 88, 3)
        assert 0.3 < (image == 255).all(2).mean() < 0.92


def test_the_largest_of_two_people_is_taken(pipe):
    scene = Image.open(get_example_path("blue-shirt")).resize((1100, 1024), box=(0, 0, 60, 1024))
    scene.paste(Image.open(get_example_path("yellow-skirt")).resize((528, 768)), (20, 240))
    scene.paste(Image.open(get_example_path("blue-shirt")).crop((100, 0, 604, 1024)), (560, 0))
    assert pipe.analyse(scene).pose.points[J.NECK, 0] > 600 > pipe.analyse(scene, index=1).pose.points[J.NECK, 0]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [({"pose": "fly"}, "no pose 'fly'"), ({"height": 9000}, "height"), ({"background": "plaid"}, "background")],
)
def test_bad_arguments_are_named(pipe, man, request_, cause):
    with pytest.raises(ShaTureError, match=cause):
        pipe.transfer(man, **request_)


@pytest.mark.parametrize("name", ["zigzag-jumper", "green-diamonds"])
def test_a_bold_print_is_labeled_as_upper_clothes(pipe, name):
    person = pipe.analyse(get_example_path(name))
    x, y = np.linspace(person.pose.points[J.NECK], person.pose.pelvis, 20)[3:-5].astype(int).T
    assert (person.labels[y, x] == Label.UPPER).all()


@pytest.mark.parametrize("scene", ["small in a wide one", "dark", "head cut off"])
def test_a_hard_photo_gives_the_same_skeleton(pipe, man, scene):
    photo, scale, shift = Image.fromarray(man.photo.pixels), 1, np.zeros(2)
    if scene == "dark":
        photo = photo.point(lambda value: value // 5)
    elif scene == "head cut off":
        shift[1] = -int(interpolate_joints(man.pose, J.NOSE, J.NECK)[1])
        photo = photo.crop((0, -shift[1], *photo.size))
    else:
        scale, shift, wide = 0.25, np.array([1500, 700]), photo.resize((2048, 1152), box=(0, 0, 60, 1024))
        wide.paste(photo.reduce(4), tuple(shift))
        photo = wide
    found = pipe.analyse(photo).pose.points[J.NECK : J.L_ANKLE + 1]
    assert np.abs((found - shift) / scale - man.pose.points[J.NECK : J.L_ANKLE + 1]).max() < 45


@pytest.mark.parametrize(("name", "attribute"), [("zigzag-jumper", "upper"), ("red-trousers", "pants")])
def test_a_garment_alone_is_put_on_the_body(pipe, man, name, attribute):
    garment = np.pad(
        pipe.analyse(get_example_path(name)).crop_labels(ATTRIBUTES[attribute]),
        ((40,), (40,), (0,)),
        constant_values=255,
    )
    image = np.asarray(pipe.transfer(man, **{attribute: Image.fromarray(garment)}).image)
    changed = np.abs(image.astype(int) - man.photo.pixels).max(2) > 25
    assert changed[np.isin(man.labels, ATTRIBUTES[attribute])].mean() > 0.7
    assert changed[man.labels == Label.BACKGROUND].mean() < 0.04


def test_a_turned_head_keeps_its_hair_color_and_shows_its_face_only_from_the_front(pipe):
    person = pipe.analyse(get_example_path("striped-top"))
    layer = pipe.preprocessor.prepare_source(person).get_outfit({}).worn[BodyPart.HEAD][0]
    hair = np.median(person.photo.pixels[person.labels == Label.HAIR], 0)
    for degrees, shows_face in ((80, True), (-80, True), (180, False)):
        points_3d = skeleton.rotate_yaw(load_presets()["stand"].points_3d, np.radians(degrees))
        pose = pipe.resolve_pose(person, Pose(points_3d[:, :2], None, points_3d[:, 2]))
        texture = layer.synthesize_view(Rig.from_pose(pose)).texture
        (x, y), shown = texture.coordinates, texture.alpha > 0.9
        face = shown & (texture.labels == Label.FACE) & (y < 0.1)
        assert is_close(np.median(texture.color[shown & (texture.labels == Label.HAIR), :3], 0), hair, 30)
        assert (face.sum() > 0.015 * texture.resolution**2) == shows_face
        assert not shows_face or np.sign((face * x).sum()) == np.sign(degrees)


def test_reduced_precision_changes_the_image_by_less_than_2_of_255(pipe, man, monkeypatch):
    def render_image(dtype):
        for module in (tensors, runtime, parser):
            monkeypatch.setattr(module, "get_reduced_dtype", lambda _: dtype)
        own = Pipeline.load(device="cpu")
        person = Analyser(own.device)(man.photo)
        return np.asarray(own.transfer(person, "wave").image).astype(int)

    assert 0 < np.abs(render_image(torch.bfloat16) - render_image(None)).mean() < 2


def test_a_batch_gives_the_images_that_single_calls_do(pipe, man):
    poses = "wave", None, "wave", "walk"
    together = pipe.generate([pipe.warp(man, pipe.resolve_pose(man, pose), {}, height=256) for pose in poses])
    for pose, image in zip(poses, together, strict=True):
        assert np.abs(image.astype(int) - pipe.transfer(man, pose, height=256).image).mean() < 0.2


def test_every_shipped_checkpoint_gives_its_own_image(man):
    names = list_checkpoints()
    images = {Pipeline.load(name, "cpu").transfer(man, "wave", height=128).image.tobytes() for name in names}
    assert len(images) == len(names) >= 10
    assert names.keys() <= VARIANTS.keys()


def test_the_generator_keeps_a_synthesized_face_sharp(pipe, man):
    classes = np.where(man.classes == Label.FACE, np.uint8(Label.HAIR), man.classes)
    behind = replace(man, skeleton=pipe.resolve_pose(man, "back"), classes=classes)
    result, preview = (pipe.transfer(behind, "stand", quality=quality) for quality in ("best", "fast"))
    x, y = result.pose.points[J.NOSE].astype(int)
    sharpness, preview_sharpness = (
        cv2.Laplacian(cv2.blur(np.asarray(image)[y - 28 : y + 28, x - 20 : x + 20], (3, 3)), cv2.CV_32F).std()
        for image in (result.image, preview.image)
    )
    assert sharpness == pytest.approx(preview_sharpness, rel=0.25)


def test_a_composite_head_changes_only_the_editable_region(pipe, man):
    torch.manual_seed(0)
    generator = build_generator(replace(DEFAULT, widths=(16,) * 5, hidden=(8,) * 5))
    for parameter in generator.head.parameters():
        torch.nn.init.normal_(parameter, 0, 0.3)
    pipeline = Pipeline(generator, pipe.device, preprocessor=pipe.preprocessor)
    scene = pipeline.warp(man, pipeline.resolve_pose(man, "wave"), {}, height=384)
    request = encode_scene(scene, generator.config)
    composite = request.composite
    assert composite.viewport is scene.output
    changed = (pipeline.generate([scene])[0] != composite.image).any(2)
    assert not changed[composite.editable == 0].any()
    assert changed[composite.editable > 0.5].mean() > 0.9
    assert (crop_to_window(composite.editable, composite.viewport, request.window) == 0).mean() > 0.2


def test_with_checkpoint_shares_the_analyser_and_prepared_photos(pipe, man):
    source = pipe.preprocessor.prepare_source(man, with_background=True)
    other = pipe.with_checkpoint("baseline")
    scene = other.warp(man, man.skeleton, {})
    assert other.generator.config.wiring == VARIANTS["baseline"].config.wiring != pipe.generator.config.wiring
    assert other.analyser is pipe.analyser
    assert scene.model is source.model
    assert scene.background is source.background


def test_two_runtimes_never_use_cuda_graphs_at_the_same_time(monkeypatch):
    events = []

    def run_graph(inputs):
        events.append("start")
        time.sleep(0.05)
        events.append("end")
        return Output(inputs.image)

    monkeypatch.setattr(runtime, "CudaGraphRunner", lambda *_: run_graph)
    generator, inputs = build_generator(VARIANTS["baseline"].config), Inputs(*torch.zeros(5, 1, 1))
    runtimes = [runtime.GeneratorRuntime(generator, torch.device("cpu")) for _ in range(2)]
    for each in runtimes:
        each._uses_graphs = True
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda each: each([inputs]), runtimes))
    assert events == ["start", "end"] * 2
