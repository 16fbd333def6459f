"""Deformation of a photographed person to a target pose."""
