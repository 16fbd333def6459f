"""Pose estimation and human parsing: from a photo to a skeleton and a label map."""
