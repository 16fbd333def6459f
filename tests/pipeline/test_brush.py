import numpy as np
import pytest

from shature import Joint, Label, ShaTureError
from shature.pipeline.brush import LabelCorrector, Stroke, protect_region


def test_strokes_are_painted_in_order_and_the_correction_is_reused(man):
    strokes = [Stroke(Label.BAG, 10, ((20, 20), (80, 20))), Stroke(Label.HAIR, 3, ((50, 20),))]
    correct_labels = LabelCorrector()
    corrected = correct_labels(man, strokes)
    assert corrected.classes[[20, 29, 32], 50].tolist() == [Label.HAIR, Label.BAG, Label.BACKGROUND]
    assert not man.classes[:40, :100].any()
    assert correct_labels(man, [*strokes, Stroke(None, 5, ((0, 0),))]) is corrected


def test_erasing_the_person_is_refused(man):
    with pytest.raises(ShaTureError, match="erased the person"):
        LabelCorrector()(man, [Stroke(Label.BACKGROUND, 400, ((352, 0), (352, 1024)))])


@pytest.mark.parametrize("background", ["keep", "transparent"])
def test_a_protected_region_has_the_photos_pixels_in_an_expanded_frame(pipe, man, background):
    x, y = man.skeleton.points[Joint.R_WRIST].astype(int).tolist()
    unprotected = pipe.transfer(man, "t-pose", background=background, frame="expand", quality="fast")
    result = protect_region(unprotected, man.photo, [Stroke(None, 30, ((x, y),))])
    left, top = result.photo_box[:2]
    assert left > 0
    region = np.s_[top + y - 20 : top + y + 20, left + x - 20 : left + x + 20]
    assert np.array_equal(np.asarray(result.image)[region][..., :3], man.photo.pixels[y - 20 : y + 20, x - 20 : x + 20])
    assert np.asarray(result.mask)[region].min() == 255
    assert (np.asarray(result.image) != np.asarray(unprotected.image)).any(2).sum() < np.pi * 40**2
