import numpy as np
import pytest
from PIL import Image, ImageOps

from shature import Joint, ShaTureError
from shature.io.video_writing import write_video
from tests.conftest import get_example_path, run_cli


def test_a_gesture_starts_at_the_photo_and_changes_nothing_else(pipe, man):
    frames = list(pipe.animate(man, ["wave"], fps=3, height=128))
    assert len(frames) == 4
    assert np.array_equal(frames[0].image, pipe.transfer(man, height=128).image)
    assert np.array_equal(frames[-1].image, pipe.transfer(man, "wave", height=128, quality="fast").image)
    assert not np.ptp([np.asarray(frame.image)[100:] for frame in frames], axis=0).any()


def test_the_person_follows_a_video_across_a_frame_without_anyone(pipe, man, tmp_path):
    wave = pipe.transfer(man, "wave", height=400, quality="fast").image
    frames = [wave, wave, Image.new("RGB", wave.size), *[ImageOps.mirror(wave)] * 2]
    write_video(frames, 5, 5, tmp_path / "a.mp4")
    first, *middle, last = pipe.animate(man, video=tmp_path / "a.mp4", fps=5, height=64)
    assert len(middle) == 3
    wrists, elbows = [Joint.R_WRIST, Joint.L_WRIST], [Joint.R_ELBOW, Joint.L_ELBOW]
    is_raised = [(each.pose.points[wrists, 1] < each.pose.points[elbows, 1]).tolist() for each in (first, last)]
    assert is_raised == [[True, False], [False, True]]


def test_a_video_without_a_person_is_refused(pipe, man, tmp_path):
    write_video([Image.new("RGB", (64, 64))] * 2, 2, 5, tmp_path / "a.mp4")
    with pytest.raises(ShaTureError, match="No person"):
        pipe.animate(man, video=tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "exactly one"),
        ({"poses": ["wave", "wave"]}, "still image"),
        ({"poses": ["wave"], "fps": 0}, "frame rate"),
        ({"poses": ["wave"], "seconds_per_pose": float("nan")}, "positive"),
        ({"poses": ["wave", "walk"] * 31}, "61 seconds"),
    ],
)
def test_invalid_arguments_are_refused(pipe, man, arguments, expected):
    with pytest.raises(ShaTureError, match=expected):
        pipe.animate(man, **arguments)


def test_the_command_writes_an_animation_that_is_refused_as_a_pose(pipe, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("shature.pipeline.Pipeline.load", lambda *_: pipe)
    person, output = get_example_path("sunset-tee"), tmp_path / "a.gif"
    assert run_cli("animate", person, "--poses", "wave", "keep", "--fps", 2, "--height", 64, "-o", output) == 0
    with Image.open(output) as image:
        assert (image.n_frames, image.size) == (3, (44, 64))
    assert run_cli("transfer", person, "--pose", output, "-o", tmp_path / "b.png") == 1
    assert "shature animate" in capsys.readouterr().err
