"""The classes of human parsing."""

from enum import IntEnum

import numpy as np


class Label(IntEnum):
    """Ids 0-7 are the paper's eight classes and the only ones in public label maps.

    Ids 8 and 9 are finer classes that warping needs; `to_public_labels` maps them to the eight. The `DETAILS` occur
    only in `Person.fine_classes`; `Person.classes` has the label in the comment at their pixels.
    """

    BACKGROUND = 0
    FACE = 1  # with the neck
    HAIR = 2  # with hats
    UPPER = 3
    ARMS = 4
    PANTS = 5
    LEGS = 6  # with a bare waist
    SHOES = 7
    SKIRT = 8  # public: PANTS
    BAG = 9  # anything carried; public: BACKGROUND
    DRESS = 10  # or a jumpsuit: UPPER above the waist, and SKIRT or PANTS below it
    OUTER = 11  # a jacket, coat, cardigan, cape or vest: UPPER
    BELT = 12  # the label of the garment that it is worn on
    HEADWEAR = 13  # a hat or a headscarf: HAIR


PUBLIC_COUNT = 8
CLASS_COUNT = 10  # of the ids in `Person.classes`
DETAILS = (Label.DRESS, Label.OUTER, Label.BELT, Label.HEADWEAR)
SKIN = (Label.FACE, Label.ARMS, Label.LEGS)
LOWER = (Label.PANTS, Label.SKIRT)
WAISTLINE = 0.72  # torso lengths below the neck, where a dress or a jumpsuit is split into upper and lower
BODY = tuple(label for label in Label if label not in (Label.BACKGROUND, Label.BAG, *DETAILS))

# The labels that each attribute takes from a reference. The first three are the paper's K = {1, 3, 5}.
ATTRIBUTES = {
    "face": (Label.FACE, Label.HAIR),
    "upper": (Label.UPPER,),
    "pants": LOWER,
    "outfit": (Label.UPPER, *LOWER, Label.SHOES),
    "hair": (Label.HAIR,),
    "shoes": (Label.SHOES,),
}

PALETTE = np.array(
    [
        (255, 255, 255),
        (255, 196, 150),
        (110, 70, 40),
        (230, 70, 70),
        (250, 215, 70),
        (60, 100, 220),
        (90, 205, 170),
        (50, 50, 60),
        (160, 90, 220),
        (150, 150, 150),
        (240, 120, 200),
        (150, 30, 50),
        (255, 140, 0),
        (40, 140, 60),
    ],
    np.uint8,
)

_MAX_UNWORN_BODY_FRACTION = 0.05  # of the foreground pixels that may be skin, hair or shoes
_PUBLIC = np.array([*range(PUBLIC_COUNT), Label.PANTS, Label.BACKGROUND], np.uint8)


def to_public_labels(labels: np.ndarray) -> np.ndarray:
    """Map the uint8 ids of `Person.classes` to the public ids 0-7."""
    return _PUBLIC[labels]


def select_labels(labels: np.ndarray, selection: tuple[Label, ...]) -> np.ndarray:
    """Return the bool mask of the uint8 `labels` that are in `selection`."""
    table = np.zeros(256, bool)
    table[list(selection)] = True
    return table.take(labels)


def is_unworn(labels: np.ndarray) -> bool:
    """Return whether the (h, w) `labels` show a garment that nobody is wearing."""
    counts = np.bincount(labels[::2, ::2].ravel(), minlength=len(Label))
    return bool(counts[[*SKIN, Label.HAIR, Label.SHOES]].sum() < _MAX_UNWORN_BODY_FRACTION * counts[1:].sum())
