"""Rendering of posed layers at any resolution."""
