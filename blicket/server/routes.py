"""The service's calls as HTTP routes. A POST takes its arguments as JSON or as a form, and the others in the query."""

import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Annotated, Any, get_args
from urllib.parse import parse_qsl

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, create_model
from starlette.datastructures import FormData, Headers, QueryParams

from blicket.server.arguments import STRICT
from blicket.server.guard import BODY_BYTES, is_form
from blicket.server.replies import reply
from blicket.server.service import File, Service

JSON, FORM = "application/json", "multipart/form-data"
FILES = {
    "explain": ["text/html"],
    "picture": ["image/jpeg"],
    "crop": ["image/jpeg"],
    "find": ["text/csv"],
    "classify": ["text/csv"],
    "export": ["*/*"],
    "backup": ["*/*"],
}


def routes(service: Service) -> APIRouter:
    """Each sort of call has its own threads, so that a queue of searches or lessons holds up no question."""
    quick, long, changing, seeing = (CapacityLimiter(threads) for threads in (8, 4, 2, 2))
    router = APIRouter(route_class=_Route)

    def add(method: str, path: str, call: Callable[..., Any], threads: CapacityLimiter, status: int = 200) -> None:
        async def run(request: Request, arguments: dict[str, Any]) -> Response:
            limiter = seeing if is_form(Headers(scope=request.scope)) else threads  # a decoded picture may be large
            return await to_thread.run_sync(lambda: reply(call(**arguments), status), limiter=limiter)

        name, result = call.__name__, inspect.signature(call).return_annotation
        router.add_api_route(
            path,
            _endpoint(call, run, method, path),
            methods=[method],
            name=name,
            operation_id=name,
            description=inspect.getdoc(call),
            status_code=status,
            response_model=None if result is File else get_args(result)[0] if File in get_args(result) else result,
            response_class=Response if result is File else router.default_response_class,
            responses={status: {"content": {media_type: {} for media_type in FILES.get(name, ())}}},
        )

    add("GET", "/status", service.status, quick)
    add("POST", "/ask", service.ask, quick)
    add("POST", "/explain", service.explain, quick)
    add("POST", "/parse", service.parse, quick)
    add("POST", "/see", service.see, seeing)
    add("GET", "/picture", service.picture, CapacityLimiter(2))
    add("POST", "/find", service.find, long)
    add("POST", "/classify", service.classify, CapacityLimiter(2))
    add("POST", "/teach", service.teach, changing)
    add("POST", "/label", service.label, changing)
    add("POST", "/labels", service.labels, changing)
    add("POST", "/mark", service.mark, changing)
    add("POST", "/forget", service.forget, changing)
    add("POST", "/undo", service.undo, changing)
    add("GET", "/history", service.history, quick)
    add("GET", "/concepts", service.concepts, quick)
    add("GET", "/concepts/tree", service.tree, quick)
    add("GET", "/concept", service.concept, quick)
    add("GET", "/crop", service.crop, quick)
    add("GET", "/export", service.export, long)
    add("GET", "/backup", service.backup, long)
    add("GET", "/folders", service.folders, quick)
    add("POST", "/uploads", service.upload, seeing)
    add("GET", "/indexes", service.indexes, quick)
    add("DELETE", "/indexes", service.drop_index, changing)
    add("POST", "/index", service.index, quick, status=202)
    add("GET", "/jobs", service.jobs, quick)
    add("GET", "/jobs/{id}", service.job, quick)
    add("POST", "/jobs/{id}/stop", service.stop_job, quick)
    return router


def _endpoint(
    call: Callable[..., Any], run: Callable[[Request, dict[str, Any]], Awaitable[Response]], method: str, path: str
) -> Callable[..., Any]:
    """A function from whose signature FastAPI can tell where the call's arguments are."""
    model, place = _arguments_model(call), Body() if method == "POST" else Query()

    async def with_id(request: Request, id: int) -> Response:
        return await run(request, {"id": id})

    async def with_arguments(request: Request, arguments: Annotated[model, place]) -> Response:  # type: ignore[valid-type]
        return await run(request, dict(arguments))

    async def without_arguments(request: Request) -> Response:
        return await run(request, {})

    return with_id if "{id}" in path else with_arguments if model.model_fields else without_arguments


def _arguments_model(call: Callable[..., Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(call).parameters.items()
    }
    return create_model(f"{call.__name__.title().replace('_', '')}Arguments", __config__=STRICT, **fields)


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Any]:
        handle = super().get_route_handler()

        async def handle_forms_too(request: Request) -> Response:
            if not is_form(request.headers):
                return await handle(_Request(request.scope, request.receive))
            async with request.form(max_part_size=BODY_BYTES) as form:
                return await handle(_Form(request, await _fields(form)))

        return handle_forms_too


class _Request(Request):
    @cached_property
    def query_params(self) -> QueryParams:
        """Bytes that are not UTF-8 are kept, since a file's name may have them."""
        query = self.scope["query_string"].decode("latin-1")
        return QueryParams(parse_qsl(query, keep_blank_values=True, errors="surrogateescape"))


class _Form(_Request):
    """A form that FastAPI takes for JSON, so that one route and one model serve both."""

    def __init__(self, request: Request, fields: dict[str, Any]) -> None:
        super().__init__(request.scope, request.receive)
        self._headers, self._fields = Headers({"content-type": JSON}), fields

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> Any:
        return self._fields


class _Uploaded(bytes):
    """A file's content, with the name by which an error calls it."""

    name: str | None = None


async def _fields(form: FormData) -> dict[str, Any]:
    """A file is its bytes, and a field that is repeated is a list."""
    fields: dict[str, list[str | bytes]] = {}
    for name, value in form.multi_items():
        if isinstance(value, str):
            fields.setdefault(name, []).append(value)
        else:
            content = _Uploaded(await value.read())
            content.name = value.filename
            fields.setdefault(name, []).append(content)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}
