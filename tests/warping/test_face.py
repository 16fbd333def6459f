"""The face network, with the shipped weights and in training."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from shature.data.prepared import PreparedData, Split
from shature.io.weights import read_header
from shature.resources import BUILTIN_DATA
from shature.structures.labels import Label
from shature.structures.rig import BodyPart
from shature.warping.view_synthesis import face, head, head_proxy
from tests.conftest import run_cli


def turn_head(model, view, gain=1.0):
    texture = model.textures[BodyPart.HEAD]
    texture = replace(texture, color=(texture.color * (gain, gain, gain, 1)).astype(np.uint8))
    materials = replace(model.materials, pixels=(model.materials.pixels * gain).astype(np.uint8))
    return head.turn_head(texture, materials, head_proxy.fit_proxy(model.rig), head_proxy.ProxyPose(view, 1, (0, 0)))


def get_face_color(texture):
    return np.median(texture.color[(texture.labels == Label.FACE) & (texture.alpha > 0.9), :3], 0)


@pytest.mark.parametrize(("view", "gain"), [(9, 1.0), (-9, 0.35), (5, 0.6)])
def test_a_repainted_face_keeps_its_complexion_and_direction(pipe, man, view, gain):
    turned = turn_head(pipe.preprocessor.prepare_source(man).model, view, gain)
    repainted = face.repaint_face(turned, face.load_face_network())
    assert get_face_color(repainted) == pytest.approx(get_face_color(turned.texture), abs=14)
    is_face = (repainted.labels == Label.FACE) & (repainted.alpha > 0.5)
    assert 0.15 < (repainted.coordinates[0] * np.sign(view) * is_face).max() < 0.27  # the tip of the nose


def test_a_head_from_behind_is_not_repainted(pipe, man):
    turned = turn_head(pipe.preprocessor.prepare_source(man).model, 15)
    assert np.array_equal(face.repaint_face(turned, None).color, turned.texture.crop_to_alpha().color)


def test_train_face_writes_weights_that_change_a_face(pipe, man, tmp_path):
    data = PreparedData.open(shutil.copytree(BUILTIN_DATA, tmp_path / "data"))
    replace(data, train=Split(data.train.photos, data.train.pairs[:4])).save()
    path = tmp_path / "face.safetensors"
    assert run_cli("train-face", data.root, "--steps", 3, "--features", "pixels", "--device", "cpu", "-o", path) == 0
    assert 0 < read_header(path, "face").provenance["samples"] <= 4
    turned = turn_head(pipe.preprocessor.prepare_source(man).model, 9)
    trained, untrained = (
        face.repaint_face(turned, each) for each in (face.load_face_network(path), face.FaceNetwork())
    )
    assert not np.array_equal(trained.color, untrained.color)
