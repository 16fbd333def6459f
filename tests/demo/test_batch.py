"""The Batch tab, in Chromium."""

import zipfile

from PIL import Image

from tests.demo.support import expect, find_example, get_mean_difference


def test_batch_survives_a_reload_and_gives_a_zip_with_a_list_of_failures(open_studio, tmp_path):
    Image.open(find_example("sunset-tee")).reduce(2).save(tmp_path / "zoë.jpg")
    (tmp_path / "broken.jpg").write_text("not a photo")
    studio = open_studio(None)
    page = studio.page
    page.click("button[data-tab=batch]")
    page.set_input_files("#batch-people input", [tmp_path / "broken.jpg", tmp_path / "zoë.jpg"])
    page.click("#batch-garments [title='Add daisies']")
    for name in ("own-pose", "wave"):
        page.click(f"[data-batch-pose={name}]")
    expect(page.locator("#batch-summary")).to_contain_text("Results: 4")
    page.wait_for_timeout(200)  # for IndexedDB
    page.reload()
    page.click("#batch-run")
    expect(page.locator("#batch-status")).to_have_text("2 of 4 done, 2 failed")
    assert [request["method"] for request in studio.requests].count("upload_photo") == 3

    with zipfile.ZipFile(studio.download_file("#batch-download")) as archive:
        *image_names, report_name = archive.namelist()
        assert image_names == ["zoë__own-pose__daisies.png", "zoë__wave__daisies.png"]
        assert "broken__wave__daisies.png: broken.jpg is empty or not an image" in archive.read(report_name).decode()
        images = [Image.open(archive.open(name)) for name in image_names]
        assert images[0].size == (352, 512) and get_mean_difference(*images) > 0.5
