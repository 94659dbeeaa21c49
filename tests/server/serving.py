"""A real server on a free port, in a thread."""

import threading
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

import blicket
from blicket.server.app import Server, listening
from blicket.server.service import Service

TOKEN = "the-tests-token"


class Served(NamedTuple):
    url: str
    token: str
    client: httpx.Client
    service: Service


@contextmanager
def serve(kb, *folders, read_only=False, **parts):
    with blicket.Reasoner.open(kb, read_only=read_only, **parts) as reasoner, listening("127.0.0.1", 0) as listener:
        service = Service(reasoner, Path(kb), folders, read_only)
        server, url = Server(service, TOKEN), f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        headers = {"Authorization": f"Bearer {TOKEN}"}
        try:
            with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client:
                client.get("/status").raise_for_status()
                yield Served(url, TOKEN, client, service)
        finally:
            server.should_exit = True
            thread.join()
