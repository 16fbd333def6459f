"""Textures of the torso and the head at another yaw."""
