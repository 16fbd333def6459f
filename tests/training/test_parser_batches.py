"""The targets of the parser's composed training images agree with their pixels and bones."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F

from shature.data.prepared import PreparedData
from shature.resources import BUILTIN_DATA
from shature.structures.labels import Label
from shature.structures.pose import J
from shature.training.parser_batches import ParserBatches
from shature.training.parser_samples import ParserSample
from shature.training.parser_targets import add_headscarf


def load_sample():
    data = PreparedData.open(BUILTIN_DATA)
    person = data.load_person(data.train.photos[0])
    zeros = np.zeros_like(person.classes)
    return ParserSample(person.photo.pixels, person.classes, zeros, person.skeleton, zeros).fit_to_canvas()


def test_the_labels_follow_the_bones_through_articulation_and_framing(monkeypatch):
    monkeypatch.setattr("shature.training.parser_batches._TOKEN_GRIDS", [(8, 8)])
    torch.manual_seed(0)
    batches = ParserBatches([load_sample()], 8, torch.device("cpu"), np.random.default_rng(0))
    _, bones, classes, _ = (torch.cat(each) for each in zip(*itertools.islice(batches, 3), strict=True))
    has_skeleton = bones.flatten(1).any(1)
    bones, classes = F.interpolate(bones[has_skeleton], classes.shape[1:], mode="bilinear"), classes[has_skeleton]
    neck, shins, feet = bones[:, 0], bones[:, 6], bones[:, 7]
    assert neck[classes == Label.FACE].mean() > 0.4 > 10 * shins[classes == Label.FACE].mean()
    assert feet[classes == Label.SHOES].mean() > 0.4 > 10 * feet[classes == Label.BACKGROUND].mean()


def test_a_headscarf_covers_the_neck_and_leaves_the_face():
    sample = load_sample()
    covered = add_headscarf(sample, sample, np.random.default_rng(0))
    x, y = sample.pose.points[[J.NOSE, J.NECK]].astype(int).T
    assert covered.labels[y, x].tolist() == [Label.FACE, Label.HAIR]
    assert covered.details[y, x].tolist() == [0, Label.HEADWEAR]
