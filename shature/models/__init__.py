"""The networks, one concept a file. Docstrings cite the equations of the papers."""
