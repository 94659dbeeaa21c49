"""`/sparql`: the query operation of the SPARQL 1.1 Protocol."""

import json
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import parse_qs

import mimeparse
from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query, Request, Response
from starlette.exceptions import HTTPException

from blicket.common.saving import as_bytes
from blicket.errors import BlicketError
from blicket.ontology.views import faults, result_formats, syntaxes
from blicket.ontology.views.query_result import QueryResult
from blicket.ontology.views.workers import MAX_WORKERS
from blicket.reasoner import QUERY_SECONDS
from blicket.server.errors import Forbidden
from blicket.server.service import Service, Timeout

QUERY, UPDATE, FORM = "application/sparql-query", "application/sparql-update", "application/x-www-form-urlencoded"
DATASET = ("default-graph-uri", "named-graph-uri")

Writers = dict[str, Callable[[Any], str]]
"""By media type, the preferred one first."""
TABLES: Writers = {
    "application/sparql-results+json": lambda result: json.dumps(result_formats.as_json(result)),
    "application/sparql-results+xml": result_formats.as_xml,
    "text/csv": result_formats.as_csv,
    "text/tab-separated-values": result_formats.as_tsv,
    "application/json": lambda result: json.dumps(result_formats.as_json(result)),
    "application/xml": result_formats.as_xml,
}
GRAPHS: Writers = {
    "text/turtle": syntaxes.turtle,
    "application/n-triples": syntaxes.n_triples,
    "application/rdf+xml": syntaxes.rdf_xml,
    "application/ld+json": syntaxes.json_ld,
    "application/json": syntaxes.json_ld,
    "application/xml": syntaxes.rdf_xml,
}
TEXT = {"schema": {"type": "string", "examples": ["SELECT * { ?s ?p ?o } LIMIT 3"]}}
FIELDS = {"schema": {"type": "object", "properties": {"query": TEXT["schema"]}, "required": ["query"]}}


def routes(service: Service) -> APIRouter:
    router = APIRouter(responses={200: {"content": {media_type: {} for media_type in TABLES | GRAPHS}}})
    threads = CapacityLimiter(MAX_WORKERS)

    async def answer(request: Request, timeout: float) -> Response:
        query, accepted = await _query(request), request.headers.get("accept") or "*/*"
        return await to_thread.run_sync(lambda: _negotiated(service.query(query, timeout), accepted), limiter=threads)

    @router.get(
        "/sparql",
        operation_id="sparql",
        openapi_extra={"parameters": [{"name": "query", "in": "query", "required": True, **TEXT}]},
    )
    async def get(request: Request, timeout: Annotated[Timeout, Query()] = QUERY_SECONDS) -> Response:
        """Answer a SELECT, ASK, CONSTRUCT or DESCRIBE query, in the format that `Accept` prefers."""
        return await answer(request, timeout)

    @router.post(
        "/sparql",
        operation_id="post_sparql",
        openapi_extra={"requestBody": {"required": True, "content": {QUERY: TEXT, FORM: FIELDS}}},
    )
    async def post(request: Request, timeout: Annotated[Timeout, Query()] = QUERY_SECONDS) -> Response:
        """Answer a query that is sent as the body, or as the field `query` of a form."""
        return await answer(request, timeout)

    return router


async def _query(request: Request) -> str:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    is_posted, encoded = request.method == "POST", request.scope["query_string"]
    if is_posted and media_type not in (QUERY, UPDATE, FORM):
        raise HTTPException(415, f"Send the query with the Content-Type {QUERY} or {FORM}")
    body = await request.body() if is_posted else b""
    try:
        fields = parse_qs((encoded + b"&" + body if media_type == FORM else encoded).decode(), errors="strict")
        queries = fields.get("query", []) + ([body.decode("utf-8-sig")] if is_posted and media_type == QUERY else [])
    except UnicodeDecodeError:
        raise BlicketError("The query is not in UTF-8.") from None
    if media_type == UPDATE or "update" in fields:
        raise Forbidden(faults.REFUSED["INSERT"])
    if any(name in fields for name in DATASET):
        raise BlicketError(f"The knowledge base is one graph. Leave out {' and '.join(DATASET)}.")
    if len(queries) != 1:
        raise BlicketError(f"A request has one `query`, and this has {len(queries)}.")
    return queries[0]


def _negotiated(result: QueryResult, accepted: str) -> Response:
    writers = GRAPHS if result.is_graph else TABLES
    try:
        media_type = mimeparse.best_match([*reversed(writers)], accepted)  # of equals, it takes the last
    except ValueError:
        media_type = next(iter(writers))  # a header that cannot be read is ignored
    if not media_type:
        raise HTTPException(406, f"The result of {result.form} can be given as {', '.join(writers)}")
    text = writers[media_type](result.triples() if result.is_graph else result)
    return Response(as_bytes(text), headers={"Vary": "Accept"}, media_type=media_type)
