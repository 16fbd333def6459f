"""Share links, the login and proxies."""

import os
import urllib.request

import httpx
import pytest

from demo.automation import start_app
from demo.gradio_overrides import bypass_proxy_for_server
from tests.demo.support import BROWSER_TIMEOUT_MS, CREDENTIALS, REPOSITORY_ROOT, TUNNEL_URL, StudioPage, expect


def route_tunnel(page, app):
    """Forward the page's requests for `TUNNEL_URL` to `app`, with the headers that a reverse proxy adds."""

    def forward_request(route):
        host = TUNNEL_URL.removeprefix("https://")
        headers = route.request.all_headers() | {"x-forwarded-host": host, "x-forwarded-proto": "https"}
        url = route.request.url.replace(TUNNEL_URL, app.url, 1)
        route.fulfill(response=route.fetch(url=url, headers=headers, timeout=BROWSER_TIMEOUT_MS))

    page.context.route(f"{TUNNEL_URL}/**", forward_request)


def log_in(page):
    expect(page.get_by_text("ShaTure")).to_be_visible()
    page.locator("input[type=text]").fill(CREDENTIALS[0])
    page.locator("input[type=password]").fill(CREDENTIALS[1])
    page.get_by_role("button", name="Login").click()
    page.wait_for_selector(".shature.ready")


@pytest.mark.parametrize("app_fixture", ["app", "app_with_login"])
def test_share_link_serves_a_working_page(request, create_page, app_fixture):
    """The other browser tests cover the local address of the same servers."""
    app, studio = request.getfixturevalue(app_fixture), StudioPage(create_page())
    assert f"Running on public URL: {TUNNEL_URL}" in app.log_path.read_text()
    route_tunnel(studio.page, app)
    assert "default-src 'self'" in studio.page.goto(TUNNEL_URL).headers["content-security-policy"]
    if app_fixture == "app_with_login":
        log_in(studio.page)
    assert studio.click_and_wait("[data-example=sunset-tee]").shape == (1024, 704, 3)
    assert studio.page.is_visible("#log-out") == (app_fixture == "app_with_login")
    studio.page.click("button[data-tab=api]")
    expect(studio.page.locator("pre[data-language=python]")).to_contain_text(f'Client("{TUNNEL_URL}"')


def test_expired_login_asks_to_log_in_and_keeps_the_work(app_with_login, create_page):
    studio = StudioPage(page := create_page())
    page.goto(app_with_login.url)
    log_in(page)
    result = studio.click_and_wait("[data-example=sunset-tee]")
    page.context.clear_cookies()
    page.click("[data-preset=flex]")
    expect(page.locator("#notice")).to_contain_text("Your login has expired")
    page.click("#log-in")
    page.wait_for_selector("input[type=password]")
    log_in(page)
    assert (studio.get_result() == result).all()
    page.click("#log-out")
    expect(page.locator("input[type=password]")).to_be_visible()


def test_requests_without_a_login_are_rejected(app_with_login):
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        app_with_login.call("get_catalog")


def test_failed_tunnel_leaves_the_local_server_running():
    script = "import gradio.networking as n, demo.launch as d; n.setup_tunnel = lambda **_: 1 / 0; d.main()"
    with start_app("-c", script, "--share", cwd=REPOSITORY_ROOT) as app:
        assert "Could not create share link" in app.log_path.read_text()
        assert "wave" in app.call("get_catalog")["presets"]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_proxy_is_bypassed_for_the_server_only(monkeypatch, variable):
    """The `app_with_login` fixture starts a whole app behind a proxy."""
    monkeypatch.setattr(os, "environ", {variable: "http://proxy.test:1", "NO_PROXY": "intranet.test"})
    bypass_proxy_for_server("app.test")
    for host in ("127.0.0.1", "localhost", "app.test", "intranet.test"):
        assert urllib.request.proxy_bypass_environment(host)
    assert not urllib.request.proxy_bypass_environment("other.test")
