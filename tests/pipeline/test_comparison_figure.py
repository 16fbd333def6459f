from dataclasses import replace

import numpy as np
from PIL import Image

from shature.pipeline import Result, comparison_figure
from shature.pipeline.comparison_figure import FigureRow, make_comparison_figure

WIDTH, HEIGHT, GAP, HEADER_HEIGHT, DETAIL_SIDE = 352, 512, 7, 70, 172


def create_results(person):
    """Return two gray results, of which the second has a green square at (100, 300)."""
    image = Image.new("RGB", (WIDTH, HEIGHT), "gray")
    plain = Result(image, person.skeleton.transform(0.5, size=image.size))
    marked = replace(plain, image=image.copy())
    marked.image.paste("lime", (90, 290, 110, 310))
    return [plain, marked]


def get_detail_center(figure, column, index):
    return figure.getpixel(
        (column * (WIDTH + GAP) + (2 * index + 1) * WIDTH // 4, HEADER_HEIGHT + HEIGHT + GAP + DETAIL_SIDE // 2)
    )


def test_first_detail_shows_where_results_differ_unless_there_is_a_focus(man):
    row = FigureRow(man, create_results(man))
    figure = make_comparison_figure(["plain", "marked"], [row])
    assert figure.size == (4 * WIDTH + 3 * GAP, HEADER_HEIGHT + HEIGHT + GAP + DETAIL_SIDE)
    assert [get_detail_center(figure, column, 0) for column in (2, 3)] == [(128, 128, 128), (0, 255, 0)]
    figure = make_comparison_figure(["plain", "marked"], [replace(row, focus=(1, 0))])
    assert [get_detail_center(figure, 3, index) for index in (0, 1)] == [(128, 128, 128), (0, 255, 0)]


def test_transparent_and_missing_results_fit_within_the_pixel_limit(man, monkeypatch):
    monkeypatch.setattr(comparison_figure, "MAX_RESULT_PIXELS", 500_000)
    transparent = replace(create_results(man)[0], image=Image.new("RGBA", (WIDTH, HEIGHT)))
    figure = make_comparison_figure(["a", "b"], [FigureRow(man, [transparent, None])] * 2)
    assert 450_000 < figure.width * figure.height <= 500_000
    assert np.median(np.asarray(figure)[:, figure.width // 2 : 3 * figure.width // 4]) == 255
