"""The Studio tab, in Chromium."""

import io
import json
import re

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.demo.support import decode_image_url, expect, find_example, get_mean_difference

_SEND_FILE_SCRIPT = """(node, [type, name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  const options = { bubbles: true, cancelable: true, dataTransfer, clipboardData: dataTransfer };
  node.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, options));
}"""
_COUNT_STORED_PHOTOS_SCRIPT = """() => new Promise((resolve) => {
  indexedDB.open("shature").onsuccess = ({ target: { result: database } }) => {
    database.transaction("photos").objectStore("photos").count().onsuccess = ({ target }) => resolve(target.result);
  };
})"""


def send_file(studio, event_type, selector, name, content):
    studio.page.locator(selector).evaluate(_SEND_FILE_SCRIPT, [event_type, name, list(content)])


def get_bone_lengths(studio, *joint_names):
    return np.linalg.norm(np.diff([studio.get_joint(name) for name in joint_names], axis=0), axis=1)


def test_upload_shows_skeleton_and_result_without_scrolling(open_studio):
    studio = open_studio()
    assert get_mean_difference(studio.get_result(), Image.open(find_example("sunset-tee"))) < 2
    assert studio.get_joint("left knee") == pytest.approx((400, 710), abs=40)
    assert studio.page.locator("#content").evaluate("node => node.scrollHeight <= node.clientHeight")


def test_drag_renders_fast_previews_and_then_best_quality(open_studio):
    studio = open_studio()
    original, lengths = studio.get_result(), get_bone_lengths(studio, "left shoulder", "left elbow", "left wrist")
    studio.requests.clear()
    studio.drag_pointer(studio.get_screen_position("left elbow"), (50, -40), release=False)
    expect(studio.page.locator("#result")).to_have_attribute("data-quality", "fast")
    assert decode_image_url(studio.page.get_attribute("#result", "src")).shape[0] == 512
    assert set(studio.list_renders("quality")) == {("fast",)}
    studio.page.mouse.up()
    assert get_mean_difference(studio.get_result(), original) > 0.5
    assert studio.list_renders("quality", "size")[-1] == ("best", "view")
    assert get_bone_lengths(studio, "left shoulder", "left elbow", "left wrist") == pytest.approx(lengths)
    moved_wrist = studio.get_joint("left wrist")
    assert np.array_equal(studio.click_and_wait("#undo"), original)
    studio.page.click("#redo")
    assert np.array_equal(studio.get_joint("left wrist"), moved_wrist)


def test_slow_best_result_neither_blocks_nor_replaces_a_newer_preview(open_studio):
    studio = open_studio()
    release_requests = studio.hold_requests(lambda request: request.get("quality") == "best")
    with studio.page.expect_request(lambda request: '"best"' in (request.post_data or "")):
        studio.page.click("[data-preset=wave]")
    stale_preview = studio.page.get_attribute("#result", "src")
    studio.drag_pointer(studio.get_screen_position("left elbow"), (50, -40), release=False)
    expect(studio.page.locator("#result")).not_to_have_attribute("src", stale_preview)
    with studio.page.expect_request_finished(lambda request: '"best"' in (request.post_data or "")):
        release_requests()
    studio.page.wait_for_timeout(200)
    assert studio.page.get_attribute("#result", "data-quality") == "fast"


@pytest.mark.parametrize(
    "joint_names", [("left shoulder", "left elbow", "left wrist"), ("right hip", "right knee", "right ankle")]
)
def test_dragging_a_hand_or_foot_bends_the_limb(open_studio, joint_names):
    studio = open_studio()
    root, middle, end = joint_names
    lengths, root_position = get_bone_lengths(studio, *joint_names), studio.get_joint(root)
    start = studio.get_screen_position(end)
    studio.drag_pointer(start, (0, -45))
    assert studio.get_screen_position(end) == pytest.approx(np.add(start, (0, -45)), abs=1)
    assert get_bone_lengths(studio, *joint_names) == pytest.approx(lengths)
    assert np.array_equal(studio.get_joint(root), root_position)
    outward = np.sign(root_position[0] - studio.get_joint("neck")[0])
    assert outward * (studio.get_joint(middle) - studio.get_joint(end))[0] > 40
    studio.drag_pointer(studio.get_screen_position(end), (outward * 400, 0))  # out of reach: the limb straightens
    assert get_bone_lengths(studio, root, end)[0] == pytest.approx(lengths.sum())


def test_raising_a_hand_from_the_hip_keeps_the_elbow_below_it(open_studio):
    studio = open_studio()
    studio.click_and_wait("[data-preset=hands-on-hips]")
    studio.drag_pointer(studio.get_screen_position("left wrist"), (0, 0), release=False)
    studio.page.mouse.move(*studio.get_screen_position("left shoulder") + np.array([60, -30]), steps=8)
    studio.page.mouse.up()
    assert studio.get_joint("left elbow")[1] > studio.get_joint("left shoulder")[1] > studio.get_joint("left wrist")[1]


def test_limb_moves_behind_and_in_front_of_the_body(open_studio):
    studio = open_studio()
    start = studio.get_screen_position("left wrist")
    studio.drag_pointer(start, (studio.get_screen_position("neck")[0] - start[0], -55))
    studio.click_and_wait("#limb-behind")
    studio.locate_joint("left wrist").press("ArrowUp")  # must not bring the hand to the front again
    behind, in_front = studio.get_result(), studio.click_and_wait("#limb-front")
    x, y = studio.get_joint("left wrist").astype(int)
    region = np.s_[y - 10 : y + 10, x - 10 : x + 10]
    assert behind[region].mean() > in_front[region].mean() + 40  # a white shirt, and dark skin


def test_head_turns_without_the_body_and_stops_at_its_limit(open_studio):
    studio = open_studio()
    nose, shoulder = studio.get_joint("nose"), studio.get_joint("left shoulder")
    studio.page.click("#turn-head-right", click_count=12)
    assert studio.get_joint("nose")[0] > nose[0] + 20
    assert np.array_equal(studio.get_joint("left shoulder"), shoulder)


def test_keyboard_and_touch_move_joints(open_studio):
    studio = open_studio(has_touch=True)
    studio.page.uncheck("#lock-bones")
    start = studio.get_joint("right wrist")
    studio.locate_joint("right wrist").press("Shift+ArrowLeft")
    assert np.allclose(studio.get_joint("right wrist") - start, (-51.2, 0))
    x, y = studio.get_screen_position("right wrist")
    session = studio.page.context.new_cdp_session(studio.page)
    for phase, points in (("Start", [{"x": x, "y": y}]), ("Move", [{"x": x, "y": y - 40}]), ("End", [])):
        session.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": points})
    assert studio.get_screen_position("right wrist") == pytest.approx((x, y - 40), abs=2)


def test_zoom_and_pan_reach_a_joint_outside_the_photo(open_studio):
    studio = open_studio()
    editor = studio.page.locator("#editor").bounding_box()
    studio.page.uncheck("#lock-bones")
    studio.drag_pointer(studio.get_screen_position("left wrist"), (300, 0))
    assert studio.get_screen_position("left wrist")[0] > editor["x"] + editor["width"]
    studio.page.get_by_label("Fit the skeleton").click()
    assert studio.get_screen_position("left wrist")[0] < editor["x"] + editor["width"]

    neck, neck_on_screen = studio.get_joint("neck"), studio.get_screen_position("neck")
    studio.page.mouse.move(*neck_on_screen)
    for _ in range(6):
        studio.page.mouse.wheel(0, -100)
    expect(studio.page.locator("#editor-hint")).to_contain_text("pan")
    assert studio.get_screen_position("neck") == pytest.approx(neck_on_screen, abs=4)  # zooms about the pointer
    studio.drag_pointer((editor["x"] + 5, editor["y"] + 5), (30, 50))
    assert studio.get_screen_position("neck") - neck_on_screen == pytest.approx((30, 50), abs=4)
    assert np.array_equal(studio.get_joint("neck"), neck)


def test_result_has_a_before_and_after_slider_and_zoom(open_studio):
    studio = open_studio()
    studio.click_and_wait("[data-preset=t-pose]")
    viewer, slider = studio.page.locator("#result-viewer"), studio.page.get_by_role("slider", name="Before and after")
    studio.page.check("#show-before")
    box = viewer.bounding_box()
    studio.drag_pointer((box["x"] + box["width"] / 2, box["y"] + 50), (box["width"] / 4, 0))
    assert float(slider.get_attribute("aria-valuenow")) == pytest.approx(75, abs=1)
    expect(studio.page.locator("#result-viewer .wipe-layer")).to_have_css("clip-path", re.compile(r"2[45]\.?\d*%"))
    studio.page.get_by_label("Zoom in on the result").click()
    for image in ("#result", "#result-before"):
        assert studio.page.locator(image).bounding_box()["width"] == pytest.approx(1.5 * box["width"], abs=1)


def test_presets_mirror_turn_hide_export_and_import(open_studio):
    studio = open_studio()
    studio.click_and_wait("[data-preset=wave]")
    assert studio.get_joint("right wrist")[1] < studio.get_joint("right elbow")[1]
    studio.page.click("#mirror")
    assert studio.get_joint("left wrist")[1] < studio.get_joint("left elbow")[1]
    studio.page.click("#turn-right", click_count=8)
    assert studio.get_joint("left shoulder")[0] < studio.get_joint("right shoulder")[0]
    studio.locate_joint("left wrist").press("Delete")
    pose_path = studio.download_file("#export-json")
    assert json.loads(pose_path.read_text())["people"][0]["pose_keypoints_2d"][21:24] == [0, 0, 0]
    assert Image.open(studio.download_file("#export-controlnet")).size == (704, 1024)
    studio.page.click("#reset")
    assert studio.get_joint("left shoulder")[0] > studio.get_joint("right shoulder")[0]
    send_file(studio, "drop", "#pose-panel", "pose.json", pose_path.read_bytes())
    studio.wait_until_idle()
    assert studio.get_joint("left shoulder")[0] < studio.get_joint("right shoulder")[0]


def test_draw_undoes_one_joint_and_a_skipped_joint_can_be_added(open_studio):
    studio = open_studio()
    page, original = studio.page, studio.get_result()
    arm_joints = [f"{side} {joint}" for side in ("right", "left") for joint in ("shoulder", "elbow", "wrist")]
    positions = {name: studio.get_screen_position(name) for name in ("nose", "neck", *arm_joints)}
    page.click("#draw")
    marker_x = {}
    for name, position in positions.items():
        expect(page.locator("#editor-hint")).to_contain_text(name)
        marker_x[name] = float(page.get_attribute("#draw-guide .marker", "cx"))
        page.mouse.click(*position)
    assert marker_x["right wrist"] < marker_x["neck"] < marker_x["left wrist"]
    page.keyboard.press("Control+z")
    expect(page.locator("#editor-hint")).to_contain_text("left wrist")
    expect(studio.locate_joint("left elbow")).to_be_visible()
    page.click("#skip-joint")
    studio.click_and_wait("#draw")
    expect(studio.locate_joint("left wrist")).to_have_class("inferred")
    studio.drag_pointer(studio.get_screen_position("left wrist"), (40, -30))
    assert 0.3 < get_mean_difference(studio.get_result(), original) < 25
    assert studio.list_renders("pose")[-1][0]["points"][7] == pytest.approx(studio.get_joint("left wrist"))
    nose, old_x = studio.get_joint("nose"), studio.locate_joint("nose").get_attribute("cx")
    page.click("#turn-head-left")  # a drawn skeleton has no depth, so the server completes it first
    expect(studio.locate_joint("nose")).not_to_have_attribute("cx", old_x)
    assert studio.get_joint("nose")[0] < nose[0] - 5
    expect(page.locator("#notice")).to_be_hidden()


def test_each_reference_changes_its_region_and_can_be_cleared(open_studio):
    studio = open_studio()
    original = studio.get_result()
    for slot, name, rows in (
        ("face", "blonde-bob", np.s_[60:200]),
        ("upper", "daisies", np.s_[260:440]),
        ("pants", "red-trousers", np.s_[560:850]),
    ):
        assert get_mean_difference(studio.upload_example(slot, name)[rows, 280:420], original[rows, 280:420]) > 10
        expect(studio.page.locator(f"#reference-{slot} .reference-preview img")).to_be_visible()
        assert np.array_equal(studio.click_and_wait(f"#reference-{slot} .clear"), original)


def test_added_view_is_sent_with_the_person_and_can_be_removed(open_studio):
    studio = open_studio()
    send_file(studio, "drop", "#views", "back.jpg", find_example("sunset-tee").read_bytes())
    studio.wait_until_idle()
    assert [len(views) for (views,) in studio.list_renders("views")[-2:]] == [1, 1]
    expect(studio.page.locator("#notice")).to_be_hidden()
    studio.click_and_wait("[aria-label='Remove view 1']")
    assert studio.list_renders("views")[-1] == ([],)


def test_downloads_are_best_quality_marked_and_saved_once(open_studio):
    studio = open_studio(None)
    page, downloads = studio.page, []
    studio.click_and_wait("[data-example=plaid-shirt]")
    page.select_option("#background-kind", "color")
    assert (studio.get_result()[:20] > 250).all()
    page.on("download", lambda download: downloads.append(download))
    with page.expect_download():
        page.dblclick("#download")
    studio.wait_until_idle()
    assert [request["method"] for request in studio.requests].count("export_image") == len(downloads) == 1
    image = Image.open(downloads[0].path())
    assert (image.size, image.getexif()[ExifTags.Base.ImageDescription]) == ((704, 1024), "AI-edited picture")


def test_cut_out_has_an_expanded_frame_and_a_mask_and_takes_a_background_photo(open_studio):
    studio = open_studio()
    page = studio.page
    page.select_option("#background-kind", "transparent")
    page.click("[data-preset=t-pose]")
    page.check("#expand-frame")
    height, width, channel_count = studio.get_result().shape
    assert (height, channel_count) == (1024, 4) and width > 704
    page.select_option("#download-format", "mask")
    mask = np.asarray(Image.open(studio.download_file("#download")))
    assert np.array_equal(mask, studio.get_result()[..., 3]) and not mask[:, [0, -1]].any()
    Image.new("RGB", (64, 64), "blue").save(content := io.BytesIO(), "PNG")
    send_file(studio, "drop", "#result-panel", "blue.png", content.getvalue())
    assert studio.get_result()[0, 0] == pytest.approx((0, 0, 255), abs=3)
    expect(page.locator("#background-kind")).to_have_value("photo")


def test_gesture_adds_to_a_stance_and_hand_shapes_follow_a_mirror(open_studio):
    studio = open_studio()
    page, _ = studio.page, studio.hold_requests(lambda request: request.get("quality") == "best")

    def click_preset(name):
        page.click(f"[data-preset={name}]")
        page.wait_for_selector("#pose-panel:not(.busy)")
        return studio.get_joint("left ankle") - studio.get_joint("right ankle"), studio.get_joint("right wrist")[1]

    (stride, wrist_y), (waving_stride, waving_wrist_y) = click_preset("walk"), click_preset("wave")
    assert waving_stride == pytest.approx(stride) and waving_wrist_y < wrist_y - 150
    expect(page.locator("#presets [aria-pressed=true]")).to_have_text(["walk", "wave"])
    assert click_preset("wave")[1] == wrist_y
    page.select_option("#left-hand", "fist")
    with page.expect_request(lambda request: '"hands":["fist",' in (request.post_data or "")):
        page.click("#mirror")
    expect(page.locator("#right-hand")).to_have_value("fist")


def test_brush_protects_and_relabels_and_is_restored_and_undone(open_studio):
    studio = open_studio()
    page, original = studio.page, studio.get_result()
    x, y = studio.get_joint("left knee").astype(int)

    def paint(label):
        page.select_option("#brush-label", label)
        box = page.locator("#brush-canvas image").bounding_box()
        studio.drag_pointer(np.array([box["x"], box["y"]]) + np.array([x, y - 15]) * box["height"] / 1024, (0, 10))
        return studio.get_result()[y, x]

    page.select_option("#background-kind", "transparent")
    studio.click_and_wait("#brush-toggle")
    page.fill("#brush-size", "50")
    assert paint("background")[3] == 0
    assert paint("protect") == pytest.approx((*original[y, x], 255), abs=8)
    page.reload()
    assert studio.get_result()[y, x, 3] == 255
    assert studio.click_and_wait("#undo")[y, x, 3] == 0


def test_timeline_plays_exports_and_reports_a_still(open_studio):
    studio = open_studio()
    page = studio.page
    page.click("#add-key-pose")
    page.click("#export-animation")
    expect(page.locator("#notice")).to_contain_text("would be a still")
    page.click("[data-preset=wave]")
    page.click("#add-key-pose")
    page.select_option("#seconds-per-pose", "0.5")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Pause")
    frames = []
    for index in ("0", "6"):
        page.fill("#playback-position", index)
        frames.append(decode_image_url(page.get_attribute("#playback", "src")))
    assert get_mean_difference(*frames) > 0.5
    page.get_by_label("Move key pose 2 earlier").click()
    expect(page.locator("#playback")).to_be_hidden()
    page.select_option("#animation-format", "gif")
    gif = Image.open(video_path := studio.download_file("#export-animation"))
    assert gif.n_frames == 7
    assert get_mean_difference(gif.convert("RGB"), frames[1]) < get_mean_difference(gif.convert("RGB"), frames[0])

    send_file(studio, "drop", "#timeline", "wave.gif", video_path.read_bytes())
    expect(page.locator("#video-name")).to_have_text("Following wave.gif, 0.6 s")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Pause")


def test_reload_restores_the_session_and_forget_deletes_it(open_studio, app):
    studio = open_studio()
    page, original = studio.page, studio.get_result()
    studio.upload_example("upper", "daisies")
    edited = studio.click_and_wait("[data-preset=flex]")
    studio.click_and_wait("[data-example=blue-shirt]")
    page.click("#undo")
    page.click("button[data-tab=inside]")
    assert page.evaluate(_COUNT_STORED_PHOTOS_SCRIPT) == 3
    page.reload()
    expect(page.locator("#stages img").first).to_be_visible()
    assert np.array_equal(studio.click_and_wait("button[data-tab=studio]"), edited)
    expect(page.locator("#redo")).to_be_enabled()
    page.click("#undo", click_count=2)
    assert np.array_equal(studio.get_result(), original)

    (key,) = studio.list_renders("person")[-1]
    page.click("#forget")
    with page.expect_response(lambda response: key in (response.request.post_data or "")):
        page.click("#forget-confirm")
    assert page.evaluate(_COUNT_STORED_PHOTOS_SCRIPT) == 0
    assert app.call("render_result", person=key)["expired"]
    page.reload()
    studio.wait_until_idle()
    expect(page.get_by_text("Drop, paste or upload a photo")).to_be_visible()
    expect(page.locator("#undo")).to_be_disabled()


def test_photo_that_the_server_dropped_is_uploaded_again(open_studio, app):
    studio = open_studio()
    original = studio.get_result()
    app.call("delete_photo", key=studio.list_renders("person")[-1][0])
    assert get_mean_difference(studio.click_and_wait("[data-preset=wave]"), original) > 0.5
    expect(studio.page.locator("#notice")).to_be_hidden()


def test_preset_clicked_during_an_upload_applies_to_the_new_photo(open_studio):
    studio = open_studio(None)
    release_requests = studio.hold_requests(lambda request: request["method"] == "upload_photo")
    studio.page.set_input_files("#file-person", find_example("sunset-tee"))
    studio.page.click("[data-preset=arms-up]")
    release_requests()
    studio.wait_until_idle()
    assert studio.get_joint("left wrist")[1] < studio.get_joint("neck")[1]


def test_error_is_plain_text_covers_nothing_and_clears_with_the_next_edit(open_studio):
    studio = open_studio()
    page, original = studio.page, studio.get_result()
    send_file(studio, "drop", "#photo-panel", "<b>cut.jpg", find_example("daisies").read_bytes()[:9000])
    expect(page.locator("#notice span")).to_contain_text("<b>cut.jpg is ")
    notice, tabs, content = (page.locator(name).bounding_box() for name in ("#notice", "[role=tablist]", "#content"))
    assert notice["x"] >= tabs["x"] + tabs["width"] and notice["y"] + notice["height"] <= content["y"]
    studio.drag_pointer(studio.get_screen_position("left elbow"), (30, -20))
    expect(page.locator("#notice")).to_be_hidden()
    assert np.array_equal(studio.click_and_wait("#undo"), original)


def test_concurrent_users_keep_their_own_photos(open_studio):
    studios = [open_studio("yellow-skirt"), open_studio("blue-shirt")]
    originals = [studio.get_result() for studio in studios]
    for studio in studios:
        studio.page.click("[data-preset=hand-on-hip]")
    for studio, own, other in zip(studios, originals, originals[::-1], strict=True):
        result = studio.get_result()
        assert 0 < get_mean_difference(result, own) < 0.6 * get_mean_difference(result, other)


def test_selecting_another_person_can_be_undone(open_studio, tmp_path):
    photo = Image.new("RGB", (900, 1024), "#ddd")
    photo.paste(Image.open(find_example("blue-shirt")).crop((130, 0, 580, 1024)), (450, 0))
    photo.paste(Image.open(find_example("yellow-skirt")).crop((100, 0, 604, 1024)).resize((400, 812)), (20, 200))
    photo.save(tmp_path / "two.jpg")
    studio = open_studio(None)
    studio.page.set_input_files("#file-person", tmp_path / "two.jpg")
    expect(studio.page.locator("#people-hint")).to_contain_text("2 people found. Using the largest")
    studio.page.get_by_label("Person 2").click()
    expect(studio.page.locator("#people-hint")).to_contain_text("the one you chose")
    assert studio.get_joint("neck")[0] < 450
    studio.page.click("#undo")
    assert studio.get_joint("neck")[0] > 450


def test_webcam_and_clipboard_photos_reach_the_server(open_studio):
    studio = open_studio(None)
    studio.page.click("#webcam-open")
    studio.page.click("#webcam-capture")
    expect(studio.page.locator("#notice")).to_contain_text("the webcam photo")  # a test pattern has no person
    send_file(studio, "paste", "body", "image.jpg", find_example("daisies").read_bytes())
    assert studio.get_result().shape == (1024, 704, 3)
