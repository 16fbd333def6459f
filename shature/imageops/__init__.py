"""Affine maps, resampling, morphology and color statistics on NumPy images."""
