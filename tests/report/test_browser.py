import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
def test_the_hardest_page_opens_offline_and_fits_wide_and_narrow(hard_page, tmp_path):
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright
    path = tmp_path / "report.html"
    path.write_text(hard_page, "utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page(offline=True)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())

        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert complaints == []
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert len(drawn) > 15
        assert all(drawn)
        assert page.locator(".findings strong").first.inner_text() == "Do not ship <script>alert(1)</script> $\\frac{$"

        page.get_by_text("Feature statistics").click()
        assert page.get_by_role("columnheader", name="Label correlation").is_visible()
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            first_figure = page.locator("#leaderboard td.num").first.bounding_box()
            assert first_figure["x"] + first_figure["width"] < width
