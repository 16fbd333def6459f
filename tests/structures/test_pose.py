import numpy as np
import pytest

from shature import HandShape, Joint, Pose, ShaTureError

POINTS = np.arange(36.0).reshape(18, 2)


@pytest.mark.parametrize("missing", [None, (None, None), (np.nan, 3)])
def test_a_none_or_nan_joint_is_missing(missing):
    pose = Pose([missing, *POINTS[1:].tolist()])
    assert np.isnan(pose.points[0]).all()
    assert np.array_equal(pose.points[1:], POINTS[1:])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((POINTS[:17],), r"shape \(17, 2\)"),
        (([(1, 2, 3), *POINTS[1:].tolist()],), "points is not a rectangular array"),
        ((None,), "points has shape"),
        ((POINTS, (0, 0)), r"size is \(0, 0\)"),
        ((POINTS, ()), r"size is \(\)"),
        ((POINTS, None, [None] * 18), "depth is not 18 finite numbers"),
        ((POINTS, None, None, ("open", "claw")), "hands is not a pair"),
        ((POINTS, None, None, None), "hands is not a pair"),
    ],
)
def test_an_invalid_field_is_named(arguments, cause):
    with pytest.raises(ShaTureError, match=cause):
        Pose(*arguments)


def test_mirroring_exchanges_left_and_right():
    assert Pose(POINTS, (100, 100)).mirror().points[Joint.R_WRIST].tolist() == [100 - 14, 15]


def test_hand_shapes_follow_a_transform_and_a_mirror():
    assert Pose(POINTS, hands=["open", None]).transform(2).mirror().hands == (None, HandShape.OPEN)
