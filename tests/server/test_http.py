"""The HTTP interface, through a real server."""

import base64
import csv
import io
import json
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from PIL import ExifTags, Image

import blicket
from blicket.common.serializing import to_json
from tests.server.serving import serve

COUNT = "How many wugs are there?"


def error_of(response, status):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json"), response.text
    return response.json()["error"]


def ended(client, job):
    while (job := client.get(f"/jobs/{job['id']}").json())["state"] in ("waiting", "running"):
        time.sleep(0.02)
    return job


def test_an_answer_is_pythons_for_a_path_and_for_an_upload(served, client, table):
    crowd = table / "pictures/crowd.png"
    by_path = client.post("/ask", json={"question": COUNT, "picture": str(crowd)}).json()
    uploaded = client.post("/ask", data={"question": COUNT}, files={"picture": crowd.read_bytes()}).json()
    assert by_path == served.service.reasoner.ask(COUNT, crowd).to_json()
    assert by_path["value"] == uploaded["value"] == 3


def test_boxes_are_lists_in_json_and_texts_in_a_form(client, table):
    crowd = table / "pictures/crowd.png"
    boxes = client.post("/see", json={"picture": str(crowd)}).json()["boxes"][:2]
    asked = {"question": "How many things are there?"}
    assert client.post("/ask", json=asked | {"picture": str(crowd), "boxes": boxes}).json()["value"] == 2
    for count in 1, 2:
        form = asked | {"boxes": [",".join(map(str, box)) for box in boxes[:count]]}
        assert client.post("/ask", data=form, files={"picture": crowd.read_bytes()}).json()["value"] == count


def test_a_program_runs_on_facts(client):
    facts = {"objects": [["cube"], {"shape": "sphere", "ripe": 0.25}], "relations": [[0, "left", 1]]}
    answer = client.post("/ask", json={"question": "Exist(Filter(Scene(), ripe))", "facts": facts}).json()
    assert (answer["value"], answer["probability"]) == (False, pytest.approx(0.75))


def test_a_lesson_is_on_disk_before_its_reply_and_can_be_undone_or_forgotten(client, table):
    lesson = {"text": "The large sphere is dax. Dax, red and blue are colors."}
    files = {"pictures": (table / "pictures/color.png").read_bytes()}

    def taught():
        with blicket.Reasoner.open(table / "table.kb", read_only=True) as other:
            return [concept.name for concept in other.concepts(taught=True) if concept.examples]

    assert client.post("/teach", data=lesson, files=files).json()["new_words"] == ["dax"]
    assert taught() == ["dax", "wug"]
    (shown,) = client.get("/concept", params={"name": "dax"}).json()["shown"]
    assert Image.open(io.BytesIO(client.get("/crop", params={"number": shown["number"]}).content)).format == "JPEG"
    assert client.get("/history", params={"limit": 1}).json()[0]["text"] == lesson["text"]
    assert client.post("/undo").json()[0]["text"] == lesson["text"]
    assert client.post("/forget", json={"name": "wug"}).json() == {"forgotten": "wug"}
    assert taught() == []


def test_a_picture_that_is_marked_wrong_falls(client):
    def ranking():
        return [found["picture"] for found in client.post("/find", json={"text": "a wug"}).json()["pictures"]]

    (crowd,) = [picture for picture in ranking()[:2] if picture.endswith("crowd.png")]
    client.post("/mark", json={"search": "a wug", "picture": crowd, "right": False}).raise_for_status()
    assert ranking()[0].endswith("shape.png")
    assert client.post("/ask", json={"question": "Is there a wug?", "picture": crowd}).json()["value"] is False


def test_results_download_as_files(served, client, table):
    found = client.post("/find", json={"text": "a wug", "limit": 2, "format": "csv"})
    assert found.headers["content-disposition"] == 'attachment; filename="found.csv"'
    assert [row["rank"] for row in csv.DictReader(io.StringIO(found.text))] == ["1", "2"]
    sorting = {"folder": str(table / "pictures"), "among": "shape"}
    rows = served.service.reasoner.classify(table / "pictures", "shape")
    assert client.post("/classify", json=sorting).json()["rows"] == to_json(rows)
    assert len(client.post("/classify", json=sorting | {"format": "coco"}).json()["images"]) == 3
    assert '"wug"' in client.get("/export").text
    (table / "copy.kb").write_bytes(client.get("/backup").content)
    with blicket.Reasoner.open(table / "copy.kb") as copy:
        assert copy.concept("wug").examples == 1


def test_replies_fit_the_openapi_description(client, table):
    description = client.get("/openapi.json").json()
    folder, picture = str(table / "pictures"), str(table / "pictures/crowd.png")
    calls = {
        ("post", "/ask"): {"question": "What color is the wug that is left of the purple sphere?", "picture": picture},
        ("post", "/parse"): {"text": COUNT},
        ("post", "/see"): {"picture": picture, "side": 64},
        ("post", "/find"): {"text": "a wug"},
        ("post", "/classify"): {"folder": folder},
        ("post", "/teach"): {"text": "A fep is a red cube."},
        ("post", "/label"): {"picture": picture, "concept": "toma"},
        ("post", "/index"): {"folder": folder},
        ("get", "/concept"): {"name": "fep"},
        ("get", "/folders"): {"path": folder},
        **{("get", path): {} for path in ("/status", "/concepts", "/concepts/tree", "/history", "/indexes", "/jobs")},
        ("post", "/undo"): None,
    }
    for (method, path), arguments in calls.items():
        response = client.request(method, path, **{"json" if method == "post" else "params": arguments})
        described = description["paths"][path][method]["responses"][str(response.status_code)]
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(response.json(), schema | {"components": description["components"]})


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        ({"json": {"question": "Is there a cueb?"}}, 400, {"kind": "unknown_word", "word": "cueb", "position": 11}),
        (
            {"json": {"question": "Is there a cube?", "boxes": [[0, 0, 9, 9]]}},
            400,
            {"message": "Boxes need a picture."},
        ),
        ({"json": {"question": "\ud800"}}, 400, {"kind": "unreadable_text"}),
        ({"data": {"question": COUNT}, "files": {"picture": b"no picture"}}, 400, {"kind": "bad_picture"}),
        ({"data": {"question": COUNT}, "files": {"picture": ("cat.jpg", b"no")}}, 400, {"path": "cat.jpg"}),
        ({"json": {}}, 422, {"message": "`question`: Field required."}),
        ({"json": {"question": COUNT, "pictrue": "a.png"}}, 422, {"kind": "bad_input"}),
        ({"content": b"{", "headers": {"Content-Type": "application/json"}}, 422, {"kind": "bad_input"}),
        ({"content": b"[" * 10**5, "headers": {"Content-Type": "application/json"}}, 400, {"kind": "bad_input"}),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, {"kind": "bad_input"}),
    ],
)
def test_errors_are_json_with_their_fields(client, arguments, status, expected):
    if "json" in arguments:  # as ASCII, in which half a character can be written
        arguments = {"content": json.dumps(arguments["json"]), "headers": {"Content-Type": "application/json"}}
    assert error_of(client.post("/ask", **arguments), status).items() >= expected.items()


def test_a_fault_of_its_own_is_json_too_and_tells_nothing(served, client, monkeypatch):
    monkeypatch.setattr(served.service.reasoner, "parse", lambda text: {}["secret"])
    error = error_of(client.post("/parse", json={"text": COUNT}), 500)
    assert error["kind"] == "internal_error" and "secret" not in error["message"]


def test_a_picture_is_upright_and_small_and_tells_its_full_size(client, table):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "Someone"
    Image.new("RGB", (3200, 1600)).save(table / "pictures/turned.jpg", exif=exif)
    response = client.get("/picture", params={"path": str(table / "pictures/turned.jpg"), "side": 100})
    image = Image.open(io.BytesIO(response.content))
    assert (image.size, dict(image.getexif()), response.headers["picture-size"]) == ((50, 100), {}, "1600,3200")


def test_a_file_whose_name_is_not_utf8_is_served(client, table):
    shutil.copyfile(table / "pictures/crowd.png", name := os.fsdecode(bytes(table / "pictures") + b"/caf\xe9.png"))
    assert client.get(f"/picture?path={table}/pictures/caf%E9.png").status_code == 200
    body = json.dumps({"question": COUNT, "picture": name})
    assert client.post("/ask", content=body, headers={"Content-Type": "application/json"}).json()["value"] == 3


def test_an_uploaded_folder_is_indexed_and_found_and_no_upload_is_replaced(client, table):
    crowd, shape = ((table / "pictures" / name).read_bytes() for name in ("crowd.png", "shape.png"))
    uploads = client.get("/status").json()["uploads"]
    for _ in range(2):
        kept = client.post("/uploads", data={"name": "trip/a.png"}, files={"picture": crowd}).json()["picture"]
    error_of(client.post("/uploads", data={"name": "trip/a.png"}, files={"picture": shape}), 409)
    job = ended(client, client.post("/index", json={"folder": f"{uploads}/trip"}).json())
    assert (job["state"], job["report"]["pictures"]) == ("done", 1)
    assert kept in [found["picture"] for found in client.post("/find", json={"text": "a wug"}).json()["pictures"]]
    assert os.listdir(f"{uploads}/trip") == ["a.png"]  # noqa: PTH208


def test_a_stopped_job_keeps_its_work_and_holds_up_no_question(table, monkeypatch):
    (many := table / "many").mkdir()
    for number in range(10):
        image = Image.open(table / "pictures/shape.png")
        image.putpixel((0, 0), (number,) * 3)
        image.save(many / f"{number}.png")
    with serve(table / "table.kb", many) as (_, _, client, service):
        index, under_way, go_on = service.reasoner.index, threading.Event(), threading.Event()

        def pausing(folder, progress):
            return index(folder, progress=lambda *counts: (counts[0] and pause(), progress(*counts)))

        def pause():
            under_way.set()
            go_on.wait()

        monkeypatch.setattr(service.reasoner, "index", pausing)
        first = client.post("/index", json={"folder": str(many)}).json()
        under_way.wait()
        second, again = (client.post("/index", json={"folder": str(many)}).json() for _ in range(2))
        answer = client.post("/ask", json={"question": COUNT, "picture": str(table / "pictures/crowd.png")}).json()
        client.post(f"/jobs/{first['id']}/stop")
        go_on.set()
        assert (answer["value"], second["id"]) == (3, again["id"])
        assert [ended(client, first)[key] for key in ("state", "done", "total")] == ["stopped", 8, 10]
        assert [ended(client, second)["report"][key] for key in ("unchanged", "encoded")] == [8, 2]


def test_a_job_that_fails_says_why(table):
    (empty := table / "empty").mkdir()
    with serve(table / "table.kb", empty) as served:
        job = ended(served.client, served.client.post("/index", json={"folder": str(empty)}).json())
        assert job["state"] == "failed" and "no pictures" in job["error"]["message"]
        assert error_of(served.client.get("/jobs/99"), 404)["kind"] == "not_found"


def test_a_queue_of_searches_holds_up_no_question(served, client, monkeypatch):
    find, go_on = served.service.reasoner.find, threading.Event()
    monkeypatch.setattr(served.service.reasoner, "find", lambda *args, **more: go_on.wait() and find(*args, **more))
    with ThreadPoolExecutor(50) as pool:
        searches = [pool.submit(client.post, "/find", json={"text": "a wug"}) for _ in range(50)]
        time.sleep(0.3)
        answer = client.post("/ask", json={"question": "Is a wug a shape?"})
        go_on.set()
    assert answer.json()["value"] is True
    assert {search.result().status_code for search in searches} == {200}


def test_read_only_refuses_every_change_and_leaves_every_file_as_it_is(table):
    def contents():
        return {file: file.read_bytes() for file in table.rglob("*") if file.is_file()}

    before, folder, picture = contents(), str(table / "pictures"), str(table / "pictures/crowd.png")
    with serve(table / "table.kb", read_only=True) as (_, _, client, _):
        changes = [
            client.post("/teach", json={"text": "A fep is a red cube."}),
            client.post("/label", json={"picture": picture, "concept": "fep"}),
            client.post("/labels", json={"labels": [{"picture": picture, "concept": "fep"}]}),
            client.post("/mark", json={"search": "a wug", "picture": picture, "right": False}),
            client.post("/forget", json={"name": "wug"}),
            client.post("/undo"),
            client.post("/index", json={"folder": folder}),
            client.delete("/indexes", params={"folder": folder}),
            client.post("/uploads", data={"name": "a.png"}, files={"picture": b"x"}),
        ]
        assert {error_of(response, 403)["kind"] for response in changes} == {"read_only"}
        assert len(client.post("/classify", json={"folder": folder}).json()["rows"]) == 3
        assert len(client.post("/find", json={"text": "a wug"}).json()["pictures"]) == 3
        assert client.get("/backup").status_code == client.get("/export").status_code == 200
    assert contents() == before


def test_an_explanation_shows_an_uploaded_picture_and_keeps_names_as_text(client, table):
    crowd = table / "pictures/crowd.png"
    client.post("/label", json={"picture": str(crowd), "concept": "<b>x</b>"}).raise_for_status()
    page = client.post("/explain", data={"question": 'Is there a "<b>x</b>"?'}, files={"picture": crowd.read_bytes()})
    assert "&lt;b&gt;x" in page.text and "<b>x" not in page.text
    jpeg = base64.b64decode(page.text.partition('<image href="data:image/jpeg;base64,')[2].partition('"')[0])
    assert Image.open(io.BytesIO(jpeg)).size == Image.open(crowd).size
