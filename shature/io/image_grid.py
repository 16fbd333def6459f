"""Grids of captioned images."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

_GAP, _CAPTION_HEIGHT = 8, 30  # pixels


def make_image_grid(cells: Sequence[tuple[str, Image.Image]], columns: int, height: int = 512) -> Image.Image:
    """Return a row-major grid of (caption, image) `cells`, with each image resized to `height` pixels."""
    images = [image.resize((max(1, round(image.width * height / image.height)), height)) for _, image in cells]
    cell_size = max(image.width for image in images) + _GAP, height + _CAPTION_HEIGHT + _GAP
    row_count = -(-len(cells) // columns)
    grid = Image.new("RGB", (min(columns, len(cells)) * cell_size[0] + _GAP, row_count * cell_size[1]), "white")
    draw, font = ImageDraw.Draw(grid), ImageFont.load_default(16)
    for index, ((caption, _), image) in enumerate(zip(cells, images, strict=True)):
        left, top = _GAP + index % columns * cell_size[0], index // columns * cell_size[1]
        draw.text((left + image.width / 2, top + _CAPTION_HEIGHT / 2), caption, "black", font, anchor="mm")
        grid.paste(image, (left, top + _CAPTION_HEIGHT))
    return grid
