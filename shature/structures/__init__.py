"""Poses, people, labels and skeleton geometry."""
