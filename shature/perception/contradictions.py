"""Checks a detected skeleton against the person's labels. Areas are in squared torso lengths."""

import numpy as np

from shature.structures import skeleton
from shature.structures.labels import Label
from shature.structures.person import Person
from shature.structures.pose import J

_MAX_FACE_AREA = 0.75  # a face with its neck covers about 0.1, and with a bare chest up to 0.5
_MIN_FACE_AREA = 0.03  # for its position to count
_MAX_FACE_DISTANCE = 0.3  # torso lengths from the nose to the nearest pixel of the face
_MIN_TORSO_COVERAGE = 0.1  # fraction of the torso's samples inside the frame that are foreground
_MIN_SAMPLE_COUNT = 20  # of 81


def find_contradiction(person: Person) -> str | None:
    """Return why the skeleton can't belong to the labeled pixels, as a clause for an error message; None if it can."""
    points, torso_length = person.skeleton.points, skeleton.estimate_torso_length(person.skeleton)
    face = np.argwhere(person.classes == Label.FACE)[:, ::-1]
    if len(face) > _MAX_FACE_AREA * torso_length**2:
        return "the detected body is too small for the face"
    has_face = len(face) > _MIN_FACE_AREA * torso_length**2 and person.visibility[J.NOSE]
    if has_face and np.hypot(*(face - points[J.NOSE]).T).min() > _MAX_FACE_DISTANCE * torso_length:
        return "the detected head is not on the face"
    steps = np.linspace(0, 1, 9)
    shoulders, hips = (
        points[right] + steps[:, None] * (points[left] - points[right])
        for right, left in ((J.R_SHOULDER, J.L_SHOULDER), (J.R_HIP, J.L_HIP))
    )
    samples = (shoulders + steps[:, None, None] * (hips - shoulders)).reshape(-1, 2)
    x, y = samples[((samples >= 0) & (samples < person.photo.frame)).all(1)].astype(int).T
    if len(x) >= _MIN_SAMPLE_COUNT and (person.classes[y, x] > 0).mean() < _MIN_TORSO_COVERAGE:
        return "the detected torso is not on the person"
    return None
