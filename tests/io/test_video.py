import weakref

import av
import numpy as np
import pytest
from PIL import Image

from shature import ShaTureError
from shature.io.video import read_video
from shature.io.video_writing import write_video

SUFFIXES = ["mp4", "webp", "gif"]
BLUE, ORANGE = (51, 102, 153), (230, 120, 20)


def make_frames(frame_count, size=(96, 64)):
    """Yield blue frames with an orange square whose left edge is at 4 times the frame's index."""
    for index in range(frame_count):
        image = Image.new("RGB", size, BLUE)
        image.paste(ORANGE, (4 * index, 0, 4 * index + 16, 16))
        yield image


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_written_video_has_its_frames_colors_duration_and_mark(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    write_video(make_frames(12), 12, 24, path)
    frames = list(read_video(path, 100, 60, 960))
    assert len(frames) == 12
    assert frames[-1].end_time == pytest.approx(0.5, abs=0.011)
    for index, frame in enumerate(frames):
        assert frame.pixels[8, 4 * index + 8] == pytest.approx(np.array(ORANGE, float), abs=8)
        assert frame.pixels[50, 50] == pytest.approx(np.array(BLUE, float), abs=4)
    assert b"AI-edited" in path.read_bytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_written_frames_are_not_retained(tmp_path, suffix):
    references = []

    def track_frames():
        for image in make_frames(12):
            assert sum(reference() is not None for reference in references) <= 3
            references.append(weakref.ref(image))
            yield image

    write_video(track_frames(), 12, 24, tmp_path / f"a.{suffix}")
    assert len(references) == 12


def test_only_webp_stores_transparency(tmp_path):
    frames = [Image.new("RGBA", (32, 32), (*BLUE, alpha)) for alpha in (0, 128)]
    write_video(frames, 2, 10, tmp_path / "a.webp")
    with Image.open(tmp_path / "a.webp") as image:
        image.seek(1)
        assert image.getpixel((9, 9))[3] == 128
    with pytest.raises(ShaTureError, match="transparent animation"):
        write_video(frames, 2, 10, tmp_path / "a.mp4")


def test_an_mp4_with_odd_sides_is_cropped_by_one_pixel(tmp_path):
    write_video(make_frames(2, (97, 65)), 2, 10, tmp_path / "a.mp4")
    with av.open(tmp_path / "a.mp4") as container:
        codec = container.streams.video[0].cctx
        assert (codec.name, codec.width, codec.height) == ("h264", 96, 64)


def test_reading_limits_the_frame_rate_the_size_and_the_length(tmp_path):
    write_video(make_frames(20), 20, 10, tmp_path / "a.mp4")
    sampled = [frame for frame in read_video(tmp_path / "a.mp4", 5, 60, 48) if frame.pixels is not None]
    assert [frame.time for frame in sampled] == pytest.approx(np.arange(10) / 5)
    assert sampled[0].pixels.shape == (32, 48, 3)
    with pytest.raises(ShaTureError, match="longer than the limit of 1 seconds"):
        next(read_video(tmp_path / "a.mp4", 5, 1, 48))


def test_a_phone_video_is_rotated_upright(tmp_path):
    path = tmp_path / "a.mp4"
    write_video(make_frames(2), 2, 10, path)
    content = bytearray(path.read_bytes())
    offset = content.index(b"tkhd") + 44
    content[offset : offset + 20] = np.array([0, 0x10000, 0, -0x10000, 0], ">i4").tobytes()  # 90° clockwise
    path.write_bytes(content)
    pixels = next(read_video(path, 10, 60, 960)).pixels
    assert pixels.shape == (96, 64, 3)
    assert pixels[8, 56] == pytest.approx(np.array(ORANGE, float), abs=8)


@pytest.mark.parametrize("content", ["", "text", "ffconcat version 1.0\nfile a.mp4\n"])
def test_a_file_that_is_no_video_is_refused(tmp_path, content):
    write_video(make_frames(2), 2, 10, tmp_path / "a.mp4")
    (tmp_path / "b.mp4").write_text(content)
    with pytest.raises(ShaTureError, match="not a video"):
        list(read_video(tmp_path / "b.mp4", 10, 60, 960))
