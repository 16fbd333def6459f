"""The page: one HTML component whose script calls `Service.handle_request`."""

from pathlib import Path

import gradio as gr

from demo.api import add_endpoints
from demo.messages import Message
from demo.scheduler import ClientId, run_until_disconnect
from demo.service import Service

STATIC_DIRECTORY = Path(__file__).with_name("static")
# Gradio runs their concatenation as one function body, so each may use the declarations of those before it.
_SCRIPT_NAMES = (
    "dom",
    "api",
    "actions",
    "store",
    "persistence",
    "skeleton",
    "diagram",
    "zoom",
    "photos",
    "inputs",
    "editor",
    "brush",
    "result",
    "settings",
    "presets",
    "timeline",
    "studio",
    "zip",
    "batch",
    "compare_cards",
    "compare_pair",
    "compare_figure",
    "compare",
    "inside",
    "api_docs",
    "main",
)
_MAX_GRADIO_QUEUE_SIZE = 64  # a backstop: calls normally pass straight through to `JobScheduler`


def build_page(service: Service) -> gr.Blocks:
    async def handle_request(message: object, request: gr.Request) -> Message:
        """Return the service's response, or cancel its pending jobs if the client disconnects first."""
        # Gradio passes a server function the Starlette request, with its body already read.
        client = ClientId(request.client.host, str((await request.json())["session_hash"]))
        return await run_until_disconnect(service.handle_request(client, message), request.receive()) or {}

    with gr.Blocks(title="ShaTure", analytics_enabled=False, fill_width=True) as page:
        gr.HTML(
            html_template=(STATIC_DIRECTORY / "page.html").read_text("utf-8"),
            js_on_load="\n".join((STATIC_DIRECTORY / f"{name}.js").read_text("utf-8") for name in _SCRIPT_NAMES),
            server_functions=[handle_request],
            apply_default_css=False,
        )
        add_endpoints(service)
    return page.queue(max_size=_MAX_GRADIO_QUEUE_SIZE, api_open=False)
