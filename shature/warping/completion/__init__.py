"""Synthesis of the texture that the photo does not show."""
