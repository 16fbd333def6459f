"""Start the web server and run its periodic cleanup."""

import time
from typing import NoReturn

import gradio as gr
from starlette.middleware import Middleware
from starlette.responses import FileResponse
from starlette.routing import Route

from demo import gradio_overrides
from demo.api_docs import SAMPLE_PHOTO_PATH, SAMPLE_PHOTO_ROUTE
from demo.messages import MAX_UPLOAD_BYTES
from demo.middleware import RequestFilterMiddleware
from demo.page import STATIC_DIRECTORY, build_page
from demo.service import Service
from demo.sessions import CLEANUP_INTERVAL_SECONDS, RETENTION_SECONDS
from demo.storage import remove_orphaned_storage
from shature.errors import ShaTureError

_LOGIN_MESSAGE = "<b>ShaTure</b>: re-pose and re-dress a photo. Ask whoever sent you this link for the password."


def run_server(
    service: Service,
    *,
    host: str | None,
    port: int | None,
    share: bool,
    credentials: tuple[str, str] | None,
) -> NoReturn:
    """Serve until interrupted. The environment variable GRADIO_TEMP_DIR must be the storage's directory."""
    gradio_overrides.bypass_proxy_for_server(host)
    gradio_overrides.serve_local_assets_when_shared()
    gradio_overrides.limit_url_downloads()
    gradio_overrides.replace_api_docs(requires_login=credentials is not None)
    page, storage = build_page(service), service.storage
    try:
        page.launch(
            server_name=host,
            server_port=port,
            share=share,
            auth=credentials,
            auth_message=_LOGIN_MESSAGE,
            prevent_thread_lock=True,
            max_file_size=MAX_UPLOAD_BYTES,
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            footer_links=[],
            theme=gr.themes.Base(
                primary_hue="indigo",
                neutral_hue="zinc",
                font=["system-ui", "sans-serif"],
                font_mono=["ui-monospace", "monospace"],
            ),
            css_paths=STATIC_DIRECTORY / "page.css",
            app_kwargs={
                "middleware": [Middleware(RequestFilterMiddleware, storage=storage)],
                "routes": [Route(SAMPLE_PHOTO_ROUTE, lambda _: FileResponse(SAMPLE_PHOTO_PATH))],
            },
        )
    except OSError as error:
        raise ShaTureError(
            f"Can't listen on {host or '127.0.0.1'}:{port or 7860}: choose another --host or --port."
        ) from error
    try:
        print("Press Ctrl+C to stop the app.", flush=True)
        while True:
            time.sleep(CLEANUP_INTERVAL_SECONDS)
            service.sessions.remove_expired_entries()
            storage.remove_old_files(RETENTION_SECONDS)
            remove_orphaned_storage()
    finally:
        page.close(verbose=False)
