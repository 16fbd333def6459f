"""The Compare and Inside tabs, in Chromium."""

import re

import numpy as np
import pytest
from PIL import Image

from tests.demo.support import decode_image_url, expect, find_example, get_mean_difference


def select_only(page, *names):
    """Set Compare's selection, also while its tab is closed."""
    page.locator("#checkpoint-choices label:not(.group-choice)").evaluate_all(
        """(labels, names) => labels.forEach(
          (label) => label.control.checked === names.includes(label.textContent) || label.control.click())""",
        list(names),
    )


def get_figure_width(column_count, cell_width=704):
    return pytest.approx(column_count * 1.02 * cell_width, abs=20)


def list_compared(studio):
    return [request for request in studio.requests if request.get("size") == "compare"]


def test_compare_explains_and_renders_each_checkpoint_once_and_exports_all_of_them(open_studio):
    studio = open_studio()
    page = studio.page
    studio.click_and_wait("[data-preset=wave]")
    wrist = studio.get_joint("right wrist")
    select_only(page, "baseline", "full")
    page.click("button[data-tab=compare]")
    cards = page.locator(".card:visible")
    expect(cards.locator("img")).to_have_count(2)
    expect(page.locator("#unreadable-checkpoints")).to_contain_text("broken.safetensors")
    expect(cards.last.locator(".removes")).to_contain_text("AdaSS are removed")
    expect(cards.last.locator(".look-for")).to_contain_text("blur")
    expect(cards.last.locator(".scores")).to_contain_text("SSIM ↑")
    expect(cards.last.locator(".published")).to_contain_text(re.compile(r"Not comparable.*FID.↓.16\.014"))
    assert len({scores.bounding_box()["y"] for scores in cards.locator(".scores").all()}) == 1
    page.keyboard.press("Control+z")
    assert np.array_equal(studio.get_joint("right wrist"), wrist)

    first_image = cards.locator("img").first.element_handle()
    release_requests = studio.hold_requests(lambda request: request.get("size") == "compare")
    page.locator("#checkpoint-choices").get_by_label("single-mesh").check()
    figure = Image.open(studio.download_file("#export-comparison"))  # while the new card is still loading
    assert figure.width == get_figure_width(5)  # source, pose and three results
    release_requests()
    expect(cards.locator("img")).to_have_count(3)
    assert first_image.evaluate("node => node.isConnected")
    assert [request["checkpoint"] for request in list_compared(studio)] == ["full", "baseline", "single-mesh"]
    expect(page.locator("#cards h2:visible")).to_contain_text(["Table III", "own stages"])
    expect(page.locator("#card-grid b:visible")).to_have_text(
        ["Source", "Target pose", "full", "baseline", "single-mesh"]
    )

    expect(page.locator("#difference-mean")).to_contain_text(re.compile(r"Difference: (?!0\.00)"))
    page.locator("#pair-wipe").scroll_into_view_if_needed()
    box = page.locator("#pair-wipe").bounding_box()
    studio.drag_pointer((box["x"] + 0.1 * box["width"], box["y"] + box["height"] / 2), (0.1 * box["width"], 0))
    assert float(page.get_attribute("#pair [role=slider]", "aria-valuenow")) == pytest.approx(20, abs=1)

    images = page.locator("#card-grid img:visible").all()
    widths = np.array([image.bounding_box()["width"] for image in images])
    page.get_by_label("Zoom in on all results").click()
    assert [image.bounding_box()["width"] for image in images] == pytest.approx(1.5 * widths, abs=1)


def test_figure_keeps_the_row_of_a_replaced_photo_until_it_is_forgotten(open_studio):
    studio = open_studio()
    page = studio.page
    select_only(page, "fast")
    page.click("button[data-tab=compare]")
    page.click("#add-figure-row")
    expect(page.get_by_label("Remove figure row 1")).to_be_visible()
    page.click("button[data-tab=studio]")
    studio.upload_example("person", "blue-shirt")
    page.click("button[data-tab=compare]")
    figure = Image.open(studio.download_file("#export-comparison"))
    assert figure.width == get_figure_width(3)
    for top, name in ((141, "sunset-tee"), (figure.height - 1024 - 359, "blue-shirt")):
        assert get_mean_difference(figure.crop((0, top, 704, top + 1024)), Image.open(find_example(name))) < 3
    page.click("#forget")
    page.click("#forget-confirm")
    expect(page.locator("#compare img[src^=data]")).to_have_count(0)


def test_compare_waits_for_an_upload_and_never_shows_the_unchanged_photo(open_studio):
    studio = open_studio("yellow-skirt")
    page = studio.page
    select_only(page, "default")
    release_requests = studio.hold_requests(lambda request: request["method"] == "upload_photo")
    page.set_input_files("#file-person", find_example("blue-shirt"))
    with page.expect_response(lambda response: "list_checkpoints" in (response.request.post_data or "")):
        page.click("button[data-tab=compare]")
    release_requests()
    result = decode_image_url(page.get_attribute("#cards img", "src"))
    new, old = (Image.open(find_example(name)).resize(result.shape[1::-1]) for name in ("blue-shirt", "yellow-skirt"))
    assert 2 < get_mean_difference(result, new) < get_mean_difference(result, old)
    expect(page.locator("#compare-note")).to_contain_text("“walk” preset")


def test_checkpoint_that_cannot_swap_fails_beside_the_others(open_studio):
    studio = open_studio()
    page = studio.page
    studio.upload_example("upper", "daisies")
    select_only(page, "default", "incarnation")
    page.click("button[data-tab=compare]")
    expect(page.locator("[data-name=incarnation]")).to_contain_text("parser-free")
    expect(page.locator("[data-name=default] img")).to_be_visible()
    assert page.locator("#cards img").count() == 1
    assert Image.open(studio.download_file("#export-comparison")).width == get_figure_width(3)
    expect(page.locator("#notice")).to_contain_text("The figure lacks results of incarnation")


def test_inside_shows_the_stages_of_the_selected_checkpoint(open_studio):
    page = open_studio().page
    page.click("button[data-tab=inside]")
    expect(page.locator("#stages").get_by_alt_text("Block 1").first).to_be_visible()
    expect(page.locator("#inside-title")).to_contain_text("“default”")
    expect(page.locator("#stages figure").first).to_contain_text(re.compile("parser's label.*hair.*pants"))
    page.select_option("#inside-checkpoint", "single-mesh")
    expect(page.locator("#stages b")).to_have_text(["Labels", "Result"])
    page.click("button[data-tab=studio]")
    page.select_option("#checkpoint", "incarnation")
    page.click("button[data-tab=inside]")
    expect(page.get_by_role("heading", name="α")).to_be_visible()
    expect(page.locator("#stages .key").get_by_text("suppressed to kept")).to_be_visible()
    expect(page.locator("#inside-title")).to_contain_text("“incarnation”")
