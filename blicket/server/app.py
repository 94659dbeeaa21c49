"""The HTTP server: its routes, its page and its description, behind the guard."""

import socket
import threading
from collections.abc import Collection
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from blicket.errors import BlicketError
from blicket.server import routes, sparql
from blicket.server.guard import Guard
from blicket.server.replies import on_error
from blicket.server.service import Service

PAGE = Path(__file__).with_name("page")
EXPLANATION_STYLE = Path(__file__).parents[1] / "answers/page.css"
GRACE_SECONDS = 3  # for the requests that are under way when it is stopped
KEEP_ALIVE_SECONDS = 75  # longer than clients keep an idle connection, so that none is closed as it is used again
ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "description": "Some kinds have further fields, such as the `word` and the `nearest` of `unknown_word`.",
            "required": ["kind", "message"],
            "properties": {"kind": {"type": "string"}, "message": {"type": "string"}},
        }
    },
}
REFUSED = {"description": "An error.", "content": {routes.JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}}


def application(service: Service, token: str, hosts: Collection[str] = ()) -> ASGIApp:
    """`hosts` are the names that it answers to, besides those of loopback."""
    app = FastAPI(
        title="Blicket",
        summary="Learn a visual word from one picture and a sentence, and reason with it.",
        version=version("blicket"),
        docs_url=None,  # both of its viewers load scripts from the network
        redoc_url=None,
        responses={"default": REFUSED},
        exception_handlers=dict.fromkeys((BlicketError, RequestValidationError, HTTPException, Exception), on_error),
    )
    app.include_router(routes.routes(service))
    app.include_router(sparql.routes(service))
    app.add_route("/", lambda request: FileResponse(PAGE / "index.html"))
    app.add_route("/static/explanation.css", lambda request: FileResponse(EXPLANATION_STYLE))
    app.mount("/static", StaticFiles(directory=PAGE))
    app.openapi = cache(partial(_described, app.openapi))  # type: ignore[method-assign]
    return Guard(app, token, hosts)


def _described(generate: Any) -> dict[str, Any]:
    """FastAPI's description, with what it cannot know: the token, the forms, and that a program is sent as text."""
    description = generate()
    schemas = description["components"]["schemas"]
    schemas |= {"Error": ERROR, "Program": {"type": "string", "examples": ["Count(Filter(Scene(), dog))"]}}
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}]
    for operations in description["paths"].values():
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        if routes.JSON in content:
            _add_form(content, schemas[content[routes.JSON]["schema"]["$ref"].rpartition("/")[2]])
    return dict(description)


def _add_form(content: dict[str, Any], arguments: dict[str, Any]) -> None:
    file, box = {"type": "string", "format": "binary"}, {"type": "string", "examples": ["10,20,110,220"]}
    files = {"picture": file, "like": file, "pictures": {"type": "array", "items": file}}
    in_form = files | {"box": box, "boxes": {"type": "array", "items": box}}
    if files.keys() & arguments["properties"] and arguments["title"] != "MarkArguments":
        fields = {name: in_form.get(name, field) for name, field in arguments["properties"].items() if name != "facts"}
        content[routes.FORM] = {"schema": arguments | {"properties": fields}}
    if arguments["title"] == "UploadArguments":
        del content[routes.JSON]


def listening(host: str, port: int) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror or error).partition(" (while")[0]
        raise BlicketError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another with --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's second packet would wait for 40 ms
    return listener


class Server(uvicorn.Server):
    """`run([listener])` serves until Ctrl-C, or until `should_exit` is set."""

    def __init__(self, service: Service, token: str, hosts: Collection[str] = ()) -> None:
        config = uvicorn.Config(
            application(service, token, hosts),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        stopping = threading.Thread(target=self._service.stop)
        stopping.start()
        await super().shutdown(sockets)
        stopping.join()
