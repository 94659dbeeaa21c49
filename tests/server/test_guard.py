"""Who gets in, and which files can be reached."""

import os
import re
import shutil
from pathlib import Path

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import blicket
from blicket.server import guard
from blicket.server.folders import Folders
from tests.server.serving import serve


def test_every_call_needs_the_token(served, client):
    paths = client.get("/openapi.json").json()["paths"] | {"/openapi.json": {"get": {}}}
    calls = [(method, re.sub("{.*}", "1", path)) for path, methods in paths.items() for method in methods]
    for credentials in "", "Bearer", "Bearer wrong", f"Bearer {served.token[:-1]}", served.token, "Basic ???":
        replies = [client.request(*call, headers={"Authorization": credentials}) for call in calls]
        assert {(reply.status_code, reply.json()["error"]["kind"]) for reply in replies} == {(401, "unauthorized")}
    assert client.get("/status", auth=("anyone", served.token)).status_code == 200


def test_without_the_token_only_the_pages_own_files_are_given(served):
    with httpx.Client(base_url=served.url, trust_env=False) as stranger:
        style = stranger.get("/static/explanation.css")
        assert style.status_code == 200 and "default-src 'none'" in style.headers["content-security-policy"]
        for path in "/static/%2e%2e/service.py", "/static/%2e%2e/status", "/static/%00":
            assert stranger.get(path).status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # through a tunnel
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(client, headers, status):
    response = client.get("/status", headers=headers)
    assert response.status_code == status
    assert not [name for name in response.headers if name.startswith("access-control") or name == "set-cookie"]


def test_a_body_past_the_limit_is_refused_whether_or_not_it_tells_its_length(client, monkeypatch):
    monkeypatch.setattr(guard, "BODY_BYTES", 1000)
    monkeypatch.setattr(guard, "UPLOAD_BYTES", 5000)
    form = b'--x\r\nContent-Disposition: form-data; name="picture"; filename="a"\r\n\r\n' + bytes(6000)
    for path, media_type, body in [
        ("/ask", "application/json", b" " * 2000),
        ("/ask", "multipart/form-data; boundary=x", form),
        ("/sparql", "application/sparql-query", b" " * 2000),
    ]:
        for content in body, iter([body]):
            response = client.post(path, content=content, headers={"Content-Type": media_type})
            assert (response.status_code, response.json()["error"]["kind"]) == (413, "too_large")


def test_no_call_opens_a_path_beyond_the_served_folders(client, table):
    pictures, private = table / "pictures", table / "pictures-private"
    for folder in private, pictures / ".hidden":
        folder.mkdir()
        shutil.copyfile(pictures / "crowd.png", folder / "a.png")
    (pictures / "link.png").symlink_to(private / "a.png")
    (pictures / "linked").symlink_to(private)
    shutil.copyfile(pictures / "crowd.png", pictures / "notes.txt")
    folders = [private, f"{pictures}/../pictures-private", pictures / "linked", pictures / ".hidden", table / "absent"]
    files = [f"{folder}/a.png" for folder in folders] + [f"{pictures}/link.png", f"{pictures}/notes.txt"]
    replies = []
    for file in *files, f"file://{private}/a.png", f"{client.base_url}/a.png":
        replies += [
            client.get("/picture", params={"path": file}),
            client.post("/see", json={"picture": file}),
            client.post("/ask", json={"question": "Is there a wug?", "picture": file}),
            client.post("/explain", json={"question": "Is there a wug?", "picture": file, "boxes": [[0, 0, 9, 9]]}),
            client.post("/find", json={"like": file}),
            client.post("/teach", json={"text": "This is a fep.", "pictures": [file]}),
            client.post("/label", json={"picture": file, "concept": "fep"}),
            client.post("/labels", json={"labels": [{"picture": file, "concept": "fep"}]}),
            client.post("/mark", json={"search": "a wug", "picture": file, "right": True}),
            client.post("/forget", json={"name": "wug", "picture": file}),
        ]
    for folder in map(str, (*folders, table)):
        replies += [client.post(path, json={"folder": folder}) for path in ("/index", "/classify")]
        replies += [
            client.get("/folders", params={"path": folder}),
            client.delete("/indexes", params={"folder": folder}),
        ]
    assert {(reply.status_code, reply.json()["error"]["kind"]) for reply in replies} == {(403, "forbidden")}
    assert client.get("/folders", params={"path": str(pictures)}).json()["folders"] == []


@pytest.mark.parametrize("indexed_before", [False, True])
def test_a_link_that_leads_out_is_not_indexed_found_or_sorted(table, indexed_before):
    shutil.copyfile(table / "pictures/crowd.png", table / "outside.png")
    (table / "pictures/a-link.png").symlink_to(table / "outside.png")
    folder = {"folder": str(table / "pictures")}
    if indexed_before:
        with blicket.Reasoner.open(table / "table.kb") as reasoner:
            reasoner.index(table / "pictures")
    with serve(table / "table.kb") as (_, _, client, service):
        report = service.reasoner.index(table / "pictures")
        assert (report.pictures, [Path(file.path).name for file in report.broken]) == (
            3 + indexed_before,
            ["a-link.png"],
        )
        found = client.post("/find", json={"text": "three wugs", "limit": 1}).json()["pictures"]
        rows = client.post("/classify", json=folder).json()["rows"]
    assert [Path(row["picture"]).name for row in found + rows] == ["crowd.png", "color.png", "crowd.png", "shape.png"]


def test_a_pipe_is_not_waited_for(client, table):
    os.mkfifo(table / "pictures/pipe.png")
    assert (
        client.get("/picture", params={"path": f"{table}/pictures/pipe.png"}).json()["error"]["kind"] == "bad_picture"
    )


def test_a_folder_is_served_once_it_is_named_or_indexed_and_also_by_a_link(table):
    for name in "named", "later":
        shutil.copytree(table / "pictures", table / name)
    (table / "link").symlink_to(table / "named")
    with serve(table / "table.kb", table / "link") as (_, _, client, _):

        def statuses():
            return [
                client.get(f"/picture?path={table}/{name}/crowd.png").status_code for name in ("link", "named", "later")
            ]

        assert statuses() == [200, 200, 403]
        with blicket.Reasoner.open(table / "table.kb") as other:
            other.index(table / "later")
        assert statuses() == [200, 200, 200]


def test_an_upload_lands_in_its_own_folder_or_nowhere(tmp_path):
    (tmp_path / "served").mkdir()
    with blicket.Reasoner.open(":memory:", "tabletop") as reasoner:
        folders = Folders(reasoner, [tmp_path / "served"], tmp_path / "uploads")
        pieces = st.sampled_from(["..", "/", "\\", ".", "a", "~", "served", "\0", "\ud800", "x" * 300, f"{tmp_path}/"])

        @given(st.lists(pieces, max_size=6).map("".join))
        def upload(name):
            blicket.errors.attempt(folders.add_upload, f"{name}.png", b"content")

        upload()
    files = [Path(folder, name) for folder, _, names in os.walk(tmp_path) for name in names]
    assert files and all(file.is_relative_to(tmp_path / "uploads") for file in files)
