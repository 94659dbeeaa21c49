"""What a request must pass before any of its body is read: its host, its origin, its token and its size."""

import base64
import secrets
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blicket.errors import BlicketError
from blicket.server.errors import Forbidden, TooLarge, Unauthorized
from blicket.server.replies import refusal
from blicket.server.service import UPLOAD_BYTES

LOOPBACK = ("localhost", "127.0.0.1", "::1")
BODY_BYTES = 2**23  # of a request without files
TOO_LARGE = f"A request may have at most {BODY_BYTES >> 20} MB, or {UPLOAD_BYTES >> 20} MB as a form with files."
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """The token is never in a cookie, which a browser would also send to any other user's port on this machine."""

    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str]) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {*LOOPBACK, *(host.lower().strip("[]") for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers, received = Headers(scope=scope), 0
        limit = UPLOAD_BYTES if is_form(headers) else BODY_BYTES

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, TOO_LARGE)  # the only error that FastAPI passes on while it reads a body
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self._app
        try:
            self._check_site(headers)
            if not _is_page(scope["path"]):
                self._check_token(headers)
            if int(headers.get("content-length", 0)) > limit:
                raise TooLarge(TOO_LARGE)
        except BlicketError as error:
            app = refusal(error)
        await app(scope, receive_within_limit, send_with_headers)

    def _check_site(self, headers: Headers) -> None:
        """Another site's page has its own Origin or, if its name was pointed at this machine, its own Host."""
        host, name = headers.get("host", "").lower(), None
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname
        if name not in self._hosts or "@" in host:
            raise Forbidden("The request is for another host. To serve under that name, start with --allow-host NAME.")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise Forbidden("The request comes from another site's page.")

    def _check_token(self, headers: Headers) -> None:
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        given = credentials.strip().encode() if scheme.lower() == "bearer" else b""
        if scheme.lower() == "basic":  # all that some SPARQL clients have
            with suppress(ValueError):
                given = base64.b64decode(credentials).partition(b":")[2]
        if not secrets.compare_digest(given, self._token):
            raise Unauthorized("The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`.")


def is_form(headers: Headers) -> bool:
    return headers.get("content-type", "").lower().startswith("multipart/form-data")


def _is_page(path: str) -> bool:
    """The page's own files hold nothing of the user's. It reads the token from its address, which is never sent."""
    return path == "/" or path.startswith("/static/")
