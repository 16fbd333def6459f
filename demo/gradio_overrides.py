"""Process-wide changes to Gradio behavior for which `launch` has no option. A test covers each of them."""

import asyncio
import os
import urllib.request
from typing import Any

import gradio as gr
import httpx
import jinja2
from gradio import processing_utils, routes
from gradio.context import LocalContext

from demo.api_docs import create_code_samples, describe_parameters
from demo.messages import MAX_UPLOAD_BYTES

_DOWNLOAD_TIMEOUT_SECONDS = 60
_DISCONNECT_POLL_SECONDS = 0.1


def bypass_proxy_for_server(host: str | None) -> None:
    """Exempt loopback and `host` from the configured proxies: Gradio requests its own URL at startup."""
    proxies = urllib.request.getproxies()
    exemptions = proxies.pop("no", "")
    if not proxies or exemptions == "*":
        return
    for scheme, url in proxies.items():  # on macOS and Windows, any proxy variable hides the system's settings
        os.environ.setdefault(f"{scheme}_proxy", url)
    hosts = [exemptions, "localhost", "127.0.0.1", (host or os.environ.get("GRADIO_SERVER_NAME", "")).strip("[]")]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, hosts))


def serve_local_assets_when_shared() -> None:
    """With `share=True` Gradio's page loads its script from a CDN, which the content security policy blocks."""
    environment = routes.templates.env
    assert environment.loader is not None
    alias = jinja2.DictLoader({"frontend/share.html": '{% include "frontend/index.html" %}'})
    environment.loader = jinja2.ChoiceLoader([alias, environment.loader])


def limit_url_downloads() -> None:
    """Gradio downloads every URL in a call's arguments, without applying `max_file_size` or a total timeout."""
    get_url = processing_utils.async_ssrf_protected_get

    async def get_url_with_limits(url: str, max_bytes: int | None = None) -> httpx.Response:
        try:
            async with asyncio.timeout(_DOWNLOAD_TIMEOUT_SECONDS):
                response = await get_url(url, min(max_bytes or MAX_UPLOAD_BYTES, MAX_UPLOAD_BYTES))
            return response.raise_for_status()
        except (ValueError, TimeoutError, httpx.HTTPError) as error:
            raise gr.Error(
                f"A URL can't be downloaded: it must be public, at most {MAX_UPLOAD_BYTES // 10**6} MB, "
                f"and complete within {_DOWNLOAD_TIMEOUT_SECONDS} s.",
                print_exception=False,
            ) from error

    processing_utils.async_ssrf_protected_get = get_url_with_limits


async def wait_for_disconnect() -> None:
    """Return when the client of the current API call has left. Gradio marks the call, but lets it run on."""
    blocks = LocalContext.blocks.get()
    assert blocks is not None
    event = blocks._queue.event_ids_to_events[str(LocalContext.event_id.get())]
    while event.alive:
        await asyncio.sleep(_DISCONNECT_POLL_SECONDS)


def replace_api_docs(*, requires_login: bool) -> None:
    """Gradio's generated samples don't run for optional file parameters, and its descriptions name only components."""

    def document_endpoint(name: str, endpoint: dict[str, Any], url: str, **_: Any) -> dict[str, str]:
        """Describe the values of `endpoint` in place, and return its code samples."""
        descriptions = describe_parameters(name)
        for value in (*endpoint["parameters"], *endpoint["returns"]):
            value["python_type"]["description"] = value["type"]["description"] = descriptions[value["label"]]
        return create_code_samples(name, url, requires_login=requires_login)

    routes.generate_code_snippets = document_endpoint  # type: ignore[assignment]
