"""Reading and writing images, pose files, tables and checkpoints; downloading pretrained models."""
