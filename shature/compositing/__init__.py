"""The inpainted background, shadows and the final blend."""
