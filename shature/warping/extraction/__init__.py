"""Segmentation of a person into body parts, each with a complete texture."""
