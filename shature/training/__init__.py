"""Training the generator and the parser."""
