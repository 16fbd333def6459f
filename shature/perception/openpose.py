"""CMU's OpenPose, the papers' estimator, through controlnet-aux. Its licence is non-commercial, so it is optional."""

import numpy as np
import torch

from shature.errors import ShaTureError
from shature.imageops.resampling import fit_size, resize_image
from shature.perception.people import make_no_person_error
from shature.structures.photo import Photo
from shature.structures.pose import Pose

_REPOSITORY = "lllyasviel/Annotators"
_MAX_INPUT_SIDE = 512  # pixels


class OpenPose:
    def __init__(self, device: torch.device) -> None:
        try:
            from controlnet_aux import OpenposeDetector
        except ImportError as error:
            raise ShaTureError("OpenPose needs controlnet-aux: run `pip install '.[openpose]'`.") from error
        try:
            self._detector = OpenposeDetector.from_pretrained(_REPOSITORY).to(device)
        except Exception as error:  # the hub raises its HTTP client's own types
            raise ShaTureError(
                f"Can't download {_REPOSITORY}: go online once, or leave out --pose-estimator."
            ) from error

    def __call__(self, photo: Photo) -> Pose:
        """Return the joints of the person with the highest score, in the pixels of `photo.size`."""
        people = self._detector.detect_poses(resize_image(photo.pixels, fit_size(photo.frame, _MAX_INPUT_SIDE)))
        if not people:
            raise make_no_person_error(photo)
        joints = max(people, key=lambda person: person.body.total_score).body.keypoints
        return Pose(
            np.array([(joint.x, joint.y) if joint else (np.nan, np.nan) for joint in joints]) * photo.size, photo.size
        )
