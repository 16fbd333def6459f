"""ASGI middleware that filters requests before Gradio receives them."""

import re

from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demo.messages import MAX_UPLOAD_BYTES, format_size_error
from demo.storage import FileStorage

_MAX_BODY_BYTES = MAX_UPLOAD_BYTES * 4 // 3 + 100_000  # an upload in base64, and the rest of its message
# Gradio's routes that respond with a stored, remote or uploaded file.
_FILE_ROUTE = re.compile(r"/(file[=/]|proxy[=/]|process_recording)(.*)", re.DOTALL)
_CONTENT_SECURITY_POLICY = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"


class RequestFilterMiddleware:
    """Serves no file but the results in `storage`, limits the body size, and confines the page to its own origin.

    Gradio alone would serve any upload, with its EXIF data, to whoever knows the path.
    """

    def __init__(self, app: ASGIApp, storage: FileStorage) -> None:
        self.app, self.storage = app, storage

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        route = _FILE_ROUTE.search(scope["path"])
        if route and not (route[1] == "file=" and self.storage.is_result(route[2])):
            return await PlainTextResponse("Only results are served.", 403)(scope, receive, send)
        too_large = PlainTextResponse(format_size_error("The file"), 413)
        if int(dict(scope["headers"]).get(b"content-length", 0)) > _MAX_BODY_BYTES:
            return await too_large(scope, receive, send)
        received_bytes = 0

        async def receive_limited() -> Message:
            """A chunked body has no Content-Length, so it is cut off at the limit."""
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            return message if received_bytes <= _MAX_BODY_BYTES else {"type": "http.disconnect"}

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = (b"content-security-policy", _CONTENT_SECURITY_POLICY)
                message["headers"] = [*message.get("headers", []), policy]
            await send(message)

        try:
            await self.app(scope, receive_limited, send_with_policy)
        except ClientDisconnect:  # an interrupted upload is not a server error
            incomplete = PlainTextResponse("The upload is incomplete.", 400)
            await (too_large if received_bytes > _MAX_BODY_BYTES else incomplete)(scope, receive, send)
