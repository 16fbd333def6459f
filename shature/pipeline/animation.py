"""The value that `Pipeline.animate` returns, and the limits of its arguments."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Integral, Real

from tqdm import tqdm

from shature.errors import ShaTureError
from shature.imageops.resampling import fit_size
from shature.io.files import PathLike
from shature.io.images import MIN_SIDE
from shature.io.video_writing import write_video
from shature.pipeline.result import Result
from shature.structures.photo import Photo
from shature.structures.pose import Pose

MAX_SECONDS = 60
MAX_FPS = 60
_DEFAULT_MAX_SIDE = 1280  # pixels


class Animation:
    """An iterable of one `Result` per frame. Frames are rendered on demand and not stored."""

    def __init__(self, targets: Sequence[Pose], fps: int, render_frame: Callable[[Pose], Result]) -> None:
        self.fps, self._targets, self._render_frame = int(fps), targets, render_frame

    def __len__(self) -> int:
        return len(self._targets)

    def __iter__(self) -> Iterator[Result]:
        return map(self._render_frame, self._targets)

    def save(self, path: PathLike, *, progress: bool = False) -> None:
        """Write an MP4, WebP or GIF file, marked as AI-edited. `progress` shows a bar if stderr is a terminal."""
        with tqdm(self, unit="frame", leave=False, disable=None if progress else True) as results:
            write_video((result.image for result in results), len(self), self.fps, path)


def check_timing(fps: int, seconds_per_pose: float, key_pose_count: int) -> None:
    """Raise `ShaTureError` for a frame rate or a duration that is out of range."""
    if not (isinstance(fps, Integral) and 1 <= fps <= MAX_FPS):
        raise ShaTureError(f"A frame rate of {fps} is out of range: choose an integer from 1 to {MAX_FPS}.")
    if not (isinstance(seconds_per_pose, Real) and seconds_per_pose > 0):
        raise ShaTureError(f"{seconds_per_pose!r} seconds per pose is out of range: choose a positive number.")
    if (seconds := (key_pose_count - 1) * seconds_per_pose) > MAX_SECONDS:
        raise ShaTureError(
            f"The animation would last {seconds:g} seconds, above the limit of {MAX_SECONDS}: use fewer key poses "
            "or fewer seconds per pose."
        )


def get_default_height(photo: Photo) -> int:
    return max(fit_size(photo.size, _DEFAULT_MAX_SIDE)[1], MIN_SIDE)
