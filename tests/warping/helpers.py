"""Edited copies of a person or a pose, and short paths through the warp."""

from dataclasses import replace

import cv2
import numpy as np

from shature import Joint
from shature.structures import skeleton
from shature.structures.viewport import Viewport
from shature.warping.attribute_transfer import make_outfit, transfer_attributes
from shature.warping.extraction.model import extract_parts
from shature.warping.posing import pose_outfit


def replace_pixels(person, pixels, **changes):
    return replace(person, photo=replace(person.photo, pixels=pixels.astype(np.uint8)), **changes)


def make_torso_grid(person):
    """Return (H, W) maps of the signed x offset from the spine and of the distance below the neck, in torso lengths."""
    y, x = np.indices(person.classes.shape)
    (neck_x, neck_y), pelvis_y = person.skeleton.points[Joint.NECK], person.skeleton.pelvis[1]
    return (x - neck_x) / (pelvis_y - neck_y), (y - neck_y) / (pelvis_y - neck_y)


def rotate_joints(pose, joints, pivot, degrees):
    """Return `pose` with `joints` rotated counterclockwise about the joint `pivot`, in the image plane."""
    matrix, points = cv2.getRotationMatrix2D(pose.points[pivot].tolist(), degrees, 1), pose.points.copy()
    points[joints] = points[joints] @ matrix[:, :2].T + matrix[:, 2]
    return replace(pose, points=points)


def turn_body(pose, degrees):
    """Return `pose` rotated about the vertical axis through its pelvis."""
    center = np.array([*pose.pelvis, 0])
    points = skeleton.rotate_yaw(pose.points_3d - center, np.radians(degrees)) + center
    return replace(pose, points=points[:, :2], depth=points[:, 2])


def render_warp(person, pose, scale=1):
    """Return the `WarpedImage` of `person` in `pose`, with `scale` pixels for each of the photo's."""
    model = extract_parts(person)
    stack = pose_outfit(model, make_outfit(model), model.rig.with_pose(pose))
    return stack.render(Viewport.from_scale(person.photo.frame, scale))


def render_preview(pipe, person, pose, **options):
    """Return the int pixels of the composite for exactly `pose`, without the generator."""
    return np.asarray(pipe.transfer(person, pose, retarget=False, quality="fast", **options).image).astype(int)


def get_swapped_texture(person, attribute, reference, part):
    """Return the rearmost texture of `part` after `person` takes `attribute` from `reference`."""
    model = extract_parts(person)
    return transfer_attributes(model, make_outfit(model), {attribute: extract_parts(reference)}).worn[part][0].texture
