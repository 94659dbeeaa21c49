"""Commands that keep one warm process for a browser and for other programs."""

from __future__ import annotations

import json
import os
import re
import secrets
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.cli.options import DEFAULT_KB, DetectorChoice, Json, Kb, ParserChoice, ParserFile, kb_exists, open_kb
from blicket.common.lazy import lazy_imports
from blicket.common.process import freeze_loaded, prepare_for_threads
from blicket.common.tables import printable
from blicket.errors import BlicketError
from blicket.reasoner import Reasoner

with lazy_imports(__name__):
    from blicket.collection import seeing
    from blicket.server import app as http
    from blicket.server import mcp as tools
    from blicket.server import service as services

app = typer.Typer()

TOKEN_VARIABLE = "BLICKET_TOKEN"
Folders = Annotated[
    list[Path] | None, Argument(help="Folders whose pictures are served, besides the indexed ones.", show_default=False)
]


@app.command()
def serve(
    folders: Folders = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8420,
    read_only: Annotated[bool, Option("--read-only", help="Refuse all changes.")] = False,
    host: Annotated[str, Option(help="The address to listen on. Only this machine reaches the default.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another name under which clients reach it.")
    ] = None,
    model: Annotated[str | None, Option(help="Make the knowledge base with this model, if it does not exist.")] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
    detector: DetectorChoice = None,
) -> None:
    """Serve a page to search, teach and correct in, an HTTP interface and a SPARQL endpoint."""
    _require("serve", "fastapi", "uvicorn", "python_multipart", "mimeparse")
    own_token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch("[!-~]*", own_token):
        raise BlicketError(f"{TOKEN_VARIABLE} goes into a header, so it may hold only ASCII, without spaces.")
    token = own_token or secrets.token_urlsafe(24)
    for folder in folders or ():
        seeing.visible_entries(folder.expanduser())  # a mistyped folder makes no knowledge base
    with http.listening(host, port) as listener:
        if not read_only and (model or kb == DEFAULT_KB):  # nor does a mistyped --kb
            is_new = not kb_exists(kb)
            Reasoner.open(kb, model).close()
            if is_new:
                print(printable(f"Made {kb}."), file=sys.stderr)
        with _service(kb, folders or (), read_only, parser, parser_file, detector) as service:
            server = http.Server(service, token, [host, *(allow_host or ())])
            print(_start_message(host, listener.getsockname()[1], None if own_token else token, as_json), flush=True)
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the knowledge base is closed
            with suppress(KeyboardInterrupt):
                server.run([listener])


def _start_message(host: str, port: int, token: str | None, as_json: bool) -> str:
    """A token of the user's own is not printed, since the output may go to a log."""
    name = "127.0.0.1" if host in ("", "0.0.0.0") else "[::1]" if host == "::" else f"[{host}]" if ":" in host else host
    url = f"http://{name}:{port}/"
    if as_json:
        return json.dumps({"url": url, "token": token})
    if token is None:
        return f"Serving at {url} with the token in {TOKEN_VARIABLE}. Ctrl-C stops it."
    return f"Open this address, and keep it to yourself. Ctrl-C stops the server.\n{url}#token={token}"


@app.command()
def mcp(
    folders: Folders = None,
    allow_changes: Annotated[
        bool, Option("--allow-changes", help="Add the tools that teach, index, forget and undo.")
    ] = False,
    kb: Kb = DEFAULT_KB,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
    detector: DetectorChoice = None,
) -> None:
    """Let a language model's application ask, search and query, by the Model Context Protocol on stdio."""
    _require("mcp", "mcp")
    with _service(kb, folders or (), not allow_changes, parser, parser_file, detector) as service:
        tools.server(service).run()


@contextmanager
def _service(
    kb: Path, folders: Sequence[Path], read_only: bool, parser: str, parser_file: Path | None, detector: str | None
) -> Iterator[services.Service]:
    prepare_for_threads()
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # torch's idle threads would spin, and starve other requests
    with open_kb(kb, parser, parser_file, detector, read_only=read_only) as reasoner:
        service = services.Service(reasoner, kb.expanduser(), folders, read_only)
        warming = threading.Thread(target=_warm_up, args=(service,))
        warming.start()
        try:
            yield service
        finally:
            service.stop()
            warming.join()


def _warm_up(service: services.Service) -> None:
    service.warm_up()
    freeze_loaded()


def _require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise BlicketError(f'This needs the extra `{extra}`. In a clone of Blicket, run: pip install ".[{extra}]"')
