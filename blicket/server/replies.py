"""Results and errors as HTTP responses."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from blicket.common.serializing import to_json
from blicket.errors import (
    BlicketError,
    BusyKnowledgeBase,
    Conflict,
    HubError,
    KnowledgeBaseError,
    ModelChanged,
    ReadOnly,
)
from blicket.server.errors import Forbidden, InternalError, NotFound, Stopped, TooLarge, Unauthorized, unexpected
from blicket.server.service import File

STATUSES: dict[type, int] = {
    BlicketError: 400,
    Unauthorized: 401,
    Forbidden: 403,
    ReadOnly: 403,
    NotFound: 404,
    Conflict: 409,
    ModelChanged: 409,
    TooLarge: 413,
    InternalError: 500,
    KnowledgeBaseError: 500,
    BusyKnowledgeBase: 503,
    HubError: 503,
    Stopped: 503,
}
MOST_PROBLEMS = 5  # in one message


def reply(result: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    if isinstance(result, File):
        saved = {"Content-Disposition": f'attachment; filename="{result.name}"'} if result.name else {}
        return Response(result.content, status, {**saved, **result.headers}, result.media_type)
    # In ASCII, since the name of a file need not be UTF-8.
    return Response(json.dumps(to_json(result), separators=(",", ":")), status, headers, "application/json")


def refusal(error: BlicketError, status: int | None = None, headers: Mapping[str, str] | None = None) -> Response:
    status = status or next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    return reply({"error": error.to_json()}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else headers)


async def on_error(request: Request, error: Exception) -> Response:
    match error:
        case BlicketError():
            return refusal(error)
        case RequestValidationError():
            return refusal(BlicketError(" ".join(map(_problem, error.errors()[:MOST_PROBLEMS]))), 422)
        case HTTPException(status_code=404):
            return refusal(NotFound(f"There is nothing at {request.scope['path']}. /openapi.json lists the calls."))
        case HTTPException(status_code=405):  # Starlette would list only the methods of the path's first route
            path = getattr(request.scope.get("route"), "path", None)
            allowed = ", ".join(map(str.upper, request.app.openapi()["paths"].get(path, ["get"])))
            return refusal(BlicketError(f"{request.scope['path']} takes {allowed}."), 405, {"Allow": allowed})
        case HTTPException():
            kind = TooLarge if error.status_code == 413 else BlicketError
            return refusal(kind(f"{error.detail.rstrip('.')}."), error.status_code, error.headers)
    return refusal(unexpected(error), headers={"Connection": "close"})  # uvicorn logs it, and then hangs up


def _problem(found: Mapping[str, Any]) -> str:
    if found["type"] == "json_invalid":
        return f"The body is not JSON: {found['ctx']['error']} at character {found['loc'][1]}."
    if found["loc"] == ("body",):
        return "Send the arguments as a JSON object (application/json), or as a form (multipart/form-data)."
    place = ".".join(str(part)[:80] for part in found["loc"][1:] if "[" not in str(part))
    return f"`{place}`: {found['msg']}."
