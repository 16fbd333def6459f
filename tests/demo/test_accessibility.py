"""The phone layout and text contrast, in Chromium."""

import pytest

_PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
_FIND_SMALL_TARGETS_SCRIPT = """nodes => nodes.filter((node) => {
  const { width, height } = node.getBoundingClientRect();
  return node.checkVisibility() && Math.min(width, height) < 44;
}).map((node) => node.outerHTML.slice(0, 80))"""
# Returns each visible text with its WCAG 2 contrast ratio against the nearest opaque background.
_MEASURE_CONTRAST_SCRIPT = """root => {
  const getLuminance = (color) => {
    const [r, g, b] = color.match(/[\\d.]+/g).map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const getBackground = (node) => {
    const color = getComputedStyle(node).backgroundColor;
    return color.startsWith("rgb(") ? color : getBackground(node.parentElement);
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  return [...root.querySelectorAll(":not(:disabled)")].filter((node) => node.checkVisibility() && hasText(node))
    .map((node) => {
      const ratio = getLuminance(getComputedStyle(node).color) / getLuminance(getBackground(node));
      return [node.textContent.trim(), Math.max(ratio, 1 / ratio)];
    });
}"""


def test_phone_has_full_width_images_visible_presets_and_large_targets(open_studio):
    page = open_studio(**_PHONE).page
    page.click("#add-key-pose")
    page.wait_for_selector(".key-pose")
    for selector in ("#editor", "#result"):
        box = page.locator(selector).bounding_box()
        assert (box["width"], box["height"]) == pytest.approx((390, 390 * 1024 / 704), abs=1)
    page.locator("#download").scroll_into_view_if_needed()
    presets = page.locator("#presets").bounding_box()
    assert 700 < presets["y"] < presets["y"] + presets["height"] <= 844
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    targets = page.locator(".shature :is(button, select, .button, .checkbox)")
    assert targets.evaluate_all(_FIND_SMALL_TARGETS_SCRIPT) == []
    for tab, selector in (("inside", "#stages img"), ("compare", "#compare-inputs img")):
        page.click(f"button[data-tab={tab}]")
        page.wait_for_selector(selector)
        assert page.locator("#content").evaluate("node => node.scrollWidth") == 390
        assert targets.evaluate_all(_FIND_SMALL_TARGETS_SCRIPT) == []


def test_pinch_zooms_the_editor_without_editing_the_pose(open_studio):
    studio = open_studio(**_PHONE)
    neck, (x, y) = studio.get_joint("neck"), studio.get_screen_position("neck")
    width = (studio.get_screen_position("left shoulder") - studio.get_screen_position("right shoulder"))[0]
    session = studio.page.context.new_cdp_session(studio.page)
    for phase, offset in (("Start", 40), ("Move", 60), ("Move", 80), ("End", None)):
        points = [{"x": x + side * offset, "y": y, "id": side + 1} for side in (-1, 1)] if offset else []
        session.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": points})
    zoomed_width = (studio.get_screen_position("left shoulder") - studio.get_screen_position("right shoulder"))[0]
    assert zoomed_width == pytest.approx(2 * width, rel=0.05)
    assert (studio.get_joint("neck") == neck).all()


def test_swipe_over_the_editor_scrolls_the_page_without_editing_the_pose(open_studio):
    studio = open_studio(**_PHONE)
    neck, session = studio.get_joint("neck"), studio.page.context.new_cdp_session(studio.page)
    for phase, y in (("Start", 600), *(("Move", y) for y in range(590, 400, -20)), ("End", None)):
        points = [{"x": 30, "y": y}] if y else []
        session.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": points})
    studio.page.wait_for_function("document.querySelector('#content').scrollTop > 100")
    assert (studio.get_joint("neck") == neck).all()


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_text_contrast_is_at_least_4_5(open_studio, color_scheme):
    page = open_studio(None, color_scheme=color_scheme).page
    page.click("#download")  # shows an error notice
    page.wait_for_selector("#notice")
    assert page.locator(".dark .shature").count() == (color_scheme == "dark")
    ratios = page.locator(".shature").evaluate(_MEASURE_CONTRAST_SCRIPT)
    assert len(ratios) > 50
    assert [text for text, ratio in ratios if ratio < 4.5] == []
