import numpy as np
import pytest

from shature import Pipeline, ShaTureError


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("transfer", {"pose": np.zeros((18, 2))}, "ndarray as the pose image"),
        ("transfer", {"height": "100"}, "height '100' is not a number"),
        ("analyse", {"index": "1"}, "index '1' is not an integer"),
        ("analyse", {"views": np.zeros((64, 64, 3))}, "ndarray as the view image"),
        ("animate", {"poses": 5}, "int as the pose image"),
        ("animate", {"poses": ["wave"], "seconds_per_pose": "1"}, "'1' seconds per pose"),
        ("animate", {"video": ["a.mp4"]}, "list as the video"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(pipe, man, method, arguments, cause):
    with pytest.raises(ShaTureError, match=cause):
        getattr(pipe, method)(man, **arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"checkpoint": None}, "NoneType as the checkpoint"), ({"device": "meta"}, "not available")],
)
def test_an_unusable_checkpoint_or_device_is_named(arguments, cause):
    with pytest.raises(ShaTureError, match=cause):
        Pipeline.load(**arguments)
