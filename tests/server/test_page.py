"""The page in headless Chromium, against the real server."""

import csv
import json
import os
import re
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

import blicket
from benchmarks.page import chromium, time_clicks
from blicket.cli.demo import PICTURES as DEMO
from blicket.cli.demo import SCRIPT
from tests.server.serving import serve

PATIENCE_MS = 60_000
HOSTILE = '<img src=x onerror="alert(1)">&amp;'
SCREENS = ["Folders", "Search", "Teach", "Ask", "Sort", "Words", "History"]
PICTURES = 6

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The demo's pictures, and their mirror images in a subfolder."""
    folder = tmp_path_factory.mktemp("page") / "scenes"
    shutil.copytree(DEMO, folder)
    (folder / "mirrored").mkdir()
    for file in DEMO.iterdir():
        ImageOps.mirror(Image.open(file)).save(folder / "mirrored" / f"mirrored-{file.name}")
    return folder


@pytest.fixture(scope="module")
def template(folder, tmp_path_factory):
    kb = tmp_path_factory.mktemp("template") / "test.kb"
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        reasoner.index(folder)
        reasoner.teach(SCRIPT[0][1], folder / SCRIPT[0][0])
    return kb


@pytest.fixture
def taught(template, tmp_path):
    """A knowledge base that knows "wug", and has the folder indexed."""
    return shutil.copytree(template.parent, tmp_path / "taught") / template.name


@pytest.fixture
def empty(kb):
    blicket.Reasoner.open(kb, "tabletop").close()
    return kb


@pytest.fixture
def page(browser):
    """It fails the test on any error in the console, other than the browser's own note of a refused call."""
    problems, origins = [], set()
    with browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: origins.add(re.sub(r"^blob:|(?<=\d)/.*", "", request.url)))
        yield page
    assert [text for text in problems if not re.match(r"Failed to load resource: .*(of 4\d\d|net::ERR_)", text)] == []
    assert len(origins) <= 1


@contextmanager
def opened(page, kb, *folders, screen=None, **options):
    with serve(kb, *folders, **options) as server:
        page.goto(f"{server.url}/#token={server.token}")
        expect(page.locator("nav [aria-current]")).to_be_visible()
        if screen:
            go(page, screen)
        yield server
        page.goto("about:blank")


@pytest.fixture
def server(page, taught, folder):
    with opened(page, taught, folder) as server:
        yield server


def go(page, screen):
    page.get_by_role("navigation").get_by_role("link", name=screen).click()
    expect(page.get_by_role("heading", name=screen, level=1, exact=True)).to_be_visible()


def button(within, name):
    return within.get_by_role("button", name=name, exact=isinstance(name, str))


def enter(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")


def search(page, text, count=PICTURES):
    enter(page, "What to look for", text)
    expect(page.locator("#found-count")).to_contain_text(f"{count} pictures for “{text}”")
    return page.locator("#found .tile")


def sort(page, among):
    go(page, "Sort")
    enter(page, "Classes, with commas between them", among)
    expect(page.locator("#members .tile").first).to_be_visible()
    return page.locator("#members .tile")


def choose_file(page, name, file):
    with page.expect_file_chooser() as chooser:
        button(page, name).click()
    chooser.value.set_files(file)


def hand_over(page, event, file):
    """Drop or paste a file."""
    script = """([type, name, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], name));
        const options = {dataTransfer: data, clipboardData: data, bubbles: true, cancelable: true};
        document.body.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, options));
    }"""
    page.evaluate(script, [event, file.name, list(file.read_bytes())])


def downloaded(page, option):
    button(page, "Download").click()
    with page.expect_download() as download:
        button(page.get_by_role("dialog"), re.compile(option)).click()
    return Path(download.value.path()).read_text("utf-8-sig")


def toast(page, text):
    expect(page.locator("#toast")).to_contain_text(text)


def undo(page, text=""):
    button(page, "Undo").click()
    expect(page.get_by_role("dialog")).to_contain_text(text)
    button(page.get_by_role("dialog"), "Undo").click()
    toast(page, "Took back")


def shown(server, word):
    return server.service.reasoner.concept(word).shown


def expect_ranking(tiles, server, text):
    found = server.service.reasoner.find(text)
    expect(tiles.locator(".file")).to_have_text([Path(one.picture).name for one in found])
    expect(tiles.locator(".score")).to_have_text([f"{one.probability:.0%}" for one in found])


def test_a_new_user_indexes_searches_corrects_and_exports(page, empty, folder):
    with opened(page, empty, folder) as server:
        assert "token" not in page.url
        expect(page.get_by_text("No folder is indexed yet")).to_be_visible()
        go(page, "Search")
        enter(page, "What to look for", "a sphere")
        page.get_by_role("link", name="Go to Folders").click()
        button(page, "mirrored").click()
        button(page, "Back").click()
        expect(page.get_by_text("3 pictures and 1 subfolder")).to_be_visible()
        button(page, "Index this folder").click()
        button(page, "Search: scenes").click()

        tiles = search(page, "a sphere")
        expect(tiles.first.locator(".outline").first).to_be_visible()
        name = tiles.first.locator(".file").inner_text()
        page.evaluate("window.images = [...document.querySelectorAll('#found img')]")
        button(page, f"Wrong: {name}").click()
        toast(page, "counter-example")
        expect_ranking(tiles, server, "a sphere")
        expect(tiles.last).to_contain_text(name)
        expect(tiles.last).to_contain_text("not sphere")
        expect(page.get_by_role("img", name=f"{name}: not sphere")).to_be_visible()
        assert page.evaluate("images.every((image) => image.isConnected)")

        rows = [*csv.DictReader(downloaded(page, "shown").splitlines())]
        assert [Path(row["picture"]).name for row in rows] == tiles.locator(".file").all_inner_texts()
        assert name not in downloaded(page, "50%").replace(f"-{name}", "")

        undo(page, "sphere")
        expect(tiles.first).to_contain_text(name)
        expect(page.locator("#marked li")).to_have_count(0)


def test_indexing_shows_progress_lets_one_search_and_stops(page, taught, folder, tmp_path, monkeypatch):
    more = shutil.copytree(DEMO, tmp_path / "more")
    (more / "torn.png").write_bytes(b"no picture")
    go_on, index = threading.Event(), blicket.Reasoner.index

    def slowly(self, folder, progress):
        progress(1, 4)
        go_on.wait(PATIENCE_MS / 1000)
        progress(2, 4)
        return index(self, folder, progress=progress)

    monkeypatch.setattr(blicket.Reasoner, "index", slowly)
    with opened(page, taught, folder, more, screen="Folders"):
        enter(page, "Path of a folder", str(tmp_path))
        expect(page.get_by_role("alert")).to_contain_text("outside the folders that are served")
        enter(page, "Path of a folder", str(more))
        button(page, "Index this folder").click()
        expect(page.get_by_text("1 of 4 pictures. You can search")).to_be_visible()
        go(page, "Search")
        search(page, "a cube")
        go(page, "Folders")
        button(page, "Stop: more").click()
        toast(page, "Stopping")
        go_on.set()
        toast(page, "Stopped indexing more")

        button(page, "Index this folder").click()
        page.get_by_text("1 file could not be read").click()
        expect(page.get_by_text("torn.png")).to_be_visible()
        (more / "crowd.png").unlink()
        button(page, "Update: more").click()
        toast(page, "Indexed more: 2 pictures")
        button(page, "Drop: more").click()
        button(page, "Drop the index").click()
        expect(page.locator("#indexes > li")).to_have_count(1)
        assert (more / "shape.png").exists()


def test_results_follow_the_indexing_unless_the_user_is_at_them(page, empty, folder, monkeypatch):
    half, rest, index = threading.Event(), threading.Event(), blicket.Reasoner.index

    def in_two_parts(self, folder, progress):
        progress(0, PICTURES)
        half.wait(PATIENCE_MS / 1000)
        index(self, Path(folder, "mirrored"))
        progress(3, PICTURES)
        rest.wait(PATIENCE_MS / 1000)
        self.drop_index(Path(folder, "mirrored"))
        return index(self, folder)

    monkeypatch.setattr(blicket.Reasoner, "index", in_two_parts)
    with opened(page, empty, folder):
        button(page, "Index this folder").click()
        go(page, "Search")
        enter(page, "What to look for", "a cube")
        expect(page.get_by_text("Indexing is under way (0 of 6 pictures)")).to_be_visible()
        half.set()
        tiles = page.locator("#found .tile")
        expect(tiles).to_have_count(3)
        tiles.first.hover()
        rest.set()
        expect(page.get_by_text("Indexing has ended")).to_be_visible()
        page.wait_for_timeout(2500)
        assert tiles.count() == 3
        page.mouse.move(0, 0)
        expect(tiles).to_have_count(PICTURES)
        expect(page.get_by_text("Indexing has ended")).to_be_hidden()


def test_of_a_bundled_word_only_what_was_taught_is_forgotten(page, server):
    reasoner = server.service.reasoner
    before = [found.probability for found in reasoner.find("a sphere")]
    tiles = search(page, "a sphere")
    expect(page.locator("#found-count")).to_contain_text(f": {sum(chance >= 0.5 for chance in before)} likely")
    tiles.first.locator(".right").click()
    toast(page, "example")
    go(page, "Words")
    page.get_by_role("treeitem", name="sphere").click()
    button(page, "Forget the whole word").click()
    expect(page.get_by_role("dialog")).to_contain_text("own knowledge of it goes too")
    button(page, "Cancel").click()
    button(page, "Forget what I taught it").click()
    button(page.get_by_role("dialog"), "Forget what I taught it").click()
    toast(page, "Forgot the examples")
    assert [found.probability for found in reasoner.find("a sphere")] == before
    undo(page)
    toast(page, 'Took back the forgetting of the examples of "sphere"')


def test_sorting_a_subfolder(page, server):
    go(page, "Sort")
    expect(page.locator("#subfolder-names option")).to_have_attribute("value", "mirrored")
    page.get_by_label("Subfolder to sort").fill("mirrored")
    sort(page, "cube, sphere")
    names = [Path(row["picture"]).name for row in csv.DictReader(downloaded(page, "CSV").splitlines())]
    assert sorted(names) == sorted(f"mirrored-{file.name}" for file in DEMO.iterdir())
    go(page, "Search")
    search(page, "a cube")


def test_a_folder_is_uploaded(page, empty, tmp_path):
    trip = tmp_path / "trip"
    (trip / "day 1").mkdir(parents=True)
    shutil.copy(DEMO / "shape.png", trip / "day 1")
    shutil.copy(DEMO / "shape.png", trip / ".hidden.png")
    (trip / "notes.txt").write_text("private")
    with opened(page, empty) as server:
        choose_file(page, "Upload a folder", trip)
        toast(page, "Indexed trip: 1 picture.")
        uploads = Path(server.client.get("/status").json()["uploads"])
        assert [file.name for file in uploads.rglob("*.*")] == ["shape.png"]


def test_marking_by_keys_alone(page, server):
    page.keyboard.type("a wug\n")
    tiles = page.locator("#found .tile")
    expect(tiles).to_have_count(PICTURES)
    _, second, third, *_ = tiles.locator(".file").all_inner_texts()
    focused = page.locator(".tile:focus-within .file")
    while not focused.count():
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("w")
    toast(page, f"{second}: ")
    expect_ranking(tiles, server, "a wug")
    expect(focused).to_have_text(third)

    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name=third).get_by_role("img")).to_be_visible()
    page.keyboard.press("r")
    toast(page, f"{third}: ")
    expect(page.get_by_role("dialog", name=third, exact=True)).to_have_count(0)
    page.keyboard.press("Escape")
    expect(focused).to_have_count(1)
    assert {(Path(one.picture).name, one.holds) for one in shown(server, "wug")} >= {(second, False), (third, True)}

    page.keyboard.press("u")
    expect(page.get_by_role("dialog")).to_contain_text("wug")
    page.keyboard.press("Enter")
    expect(page.locator("#marked li")).to_have_count(1)


def test_a_search_of_several_words_asks_which_is_wrong(page, server):
    tiles = search(page, "a purple sphere")
    tiles.first.locator(".wrong").click()
    page.keyboard.press("Escape")
    tiles.first.locator(".wrong").click()
    button(page, "It is not “purple”").click()
    toast(page, "counter-example")
    assert not shown(server, "sphere")
    assert {one.holds for one in shown(server, "purple")} == {False}

    search(page, "no cube")
    expect(page.get_by_text("cannot be marked")).to_be_visible()
    expect(button(page, re.compile("^Wrong"))).to_have_count(0)

    enter(page, "What to look for", "a cueb")
    expect(page.get_by_role("alert")).to_contain_text("cube")
    expect(tiles.first).to_be_hidden()


def test_searching_by_a_picture_and_for_uncertain_ones(page, server):
    choose_file(page, "Like a picture", DEMO / "color.png")
    expect(page.get_by_text("6 pictures like color.png")).to_be_visible()
    expect(button(page, "Name the example")).to_be_visible()

    page.get_by_label("What to look for").fill("wug")
    button(page, "Uncertain ones").click()
    expect(page.get_by_text("worth marking")).to_be_visible()
    doubt = server.service.reasoner.uncertain("wug", limit=24)[0]
    page.locator("#found .wrong").first.click()
    toast(page, "counter-example")
    assert shown(server, "wug")[-1].box == pytest.approx(doubt.boxes[0], abs=1)


def test_an_overtaken_reply_is_ignored(page, server):
    held = []
    page.route("**/find", lambda route: held.append(route), times=1)
    enter(page, "What to look for", "a cube")
    expect(page.get_by_text("Searching…")).to_be_visible()
    tiles = search(page, "a wug")
    held[0].continue_()
    expect_ranking(tiles, server, "a wug")


def test_more_results_follow(page, empty, tmp_path):
    (folder := tmp_path / "many").mkdir()
    shutil.copy(DEMO / "shape.png", folder)
    with blicket.Reasoner.open(empty) as reasoner:
        reasoner.index(folder)
    for number in range(29):  # copies of an indexed picture need no network
        shutil.copy(DEMO / "shape.png", folder / f"{number}.png")
    with opened(page, empty, screen="Folders"):
        button(page, "Update: many").click()
        toast(page, "30 pictures")
        button(page, "Search: many").click()
        tiles = search(page, "a cube", count=24)
        button(page, "More results").click()
        expect(tiles).to_have_count(30)
        expect(tiles.nth(24).locator(".opener")).to_be_focused()
        expect(button(page, "More results")).to_be_hidden()


def test_advice_names_no_command(page, taught, tmp_path):
    with blicket.Reasoner.open(taught) as reasoner:
        reasoner.index(shutil.copytree(DEMO, tmp_path / "gone"))
    shutil.rmtree(tmp_path / "gone")
    with opened(page, taught, screen="Search"):
        search(page, "a cube")
        expect(page.locator("#found-notes")).to_contain_text(re.compile(r"and then delete this index\.$"))


def test_the_benchmark_times_clicks(browser, server):
    assert len(time_clicks(browser, f"{server.url}/#token={server.token}", "a wug", 2)) == 2
    assert sum(not one.holds for one in shown(server, "wug")) >= 2


def test_teaching_a_found_box_a_drawn_one_and_a_lesson(page, server, tmp_path):
    upload = Path(shutil.copy(DEMO / "crowd.png", tmp_path / "dropped.png"))
    boxes = server.service.reasoner.see(upload).boxes
    go(page, "Words")
    hand_over(page, "drop", upload)
    button(page, "Object 2").click()
    page.keyboard.type("toma\n")
    expect(page.locator("#learned")).to_contain_text("New words: toma")
    assert shown(server, "toma")[0].box == pytest.approx(boxes[1], abs=1)

    frame, width = page.locator("#stage .frame").bounding_box(), Image.open(upload).width
    x0, y0, x1, y1 = (frame["xy"[place % 2]] + side * frame["width"] / width for place, side in enumerate(boxes[0]))
    page.mouse.move(x1, y1)
    page.mouse.down()
    page.mouse.move(x0, y0, steps=3)
    page.mouse.up()
    expect(button(page, re.compile("Your box"))).to_have_attribute("aria-pressed", "true")
    button(page, "It is not one").click()
    expect(page.locator("#learned")).to_contain_text("counter-example")
    assert shown(server, "toma")[1].box == pytest.approx(boxes[0], abs=2)

    enter(page, "A lesson in your own words", "This is a fep.")
    expect(page.locator("#learned")).to_contain_text('"fep" is a new word')
    assert shown(server, "fep")[0].box == pytest.approx(boxes[0], abs=2)
    button(page, "Search for “fep”").click()
    expect(page.get_by_text("pictures for “fep”")).to_be_visible()

    go(page, "Teach")
    enter(page, "A lesson in your own words", "A fep is a kind of cube.")
    expect(page.locator("#learned")).to_contain_text("cube")
    assert server.service.reasoner.concept("fep").parents == ("cube",)
    expect(button(page, "Object 1")).to_be_visible()


def test_drawing_a_box_by_keys_in_an_indexed_picture(page, server):
    search(page, "a wug").first.locator(".opener").click()
    button(page, "Teach from it").click()
    (found,) = server.service.reasoner.find("a wug", limit=1)
    button(page, "Draw a box").press("Enter")
    with page.expect_request("**/label") as sent:
        for key in ("ArrowLeft", "Shift+ArrowDown", "Enter", "z", "u", "p", "Enter"):
            page.keyboard.press(key)
    x0, y0, x1, y1 = found.boxes[0]
    label = sent.value.post_data_json
    assert (label["picture"], label["concept"]) == (found.picture, "zup")
    assert label["box"] == pytest.approx([x0 - 9.6, y0, x1 - 9.6, y1 + 6.4])
    expect(page.locator("#learned")).to_contain_text("zup")


def test_asking_about_a_picture_words_and_the_index(page, server, tmp_path):
    go(page, "Ask")
    hand_over(page, "paste", DEMO / "crowd.png")
    enter(page, "Question", "How many wugs are there?")
    explanation = page.locator("#explanation")
    expect(explanation.locator(".answer b")).to_have_text(
        str(server.service.reasoner.ask("How many wugs are there?", DEMO / "crowd.png").value)
    )
    expect(explanation.get_by_role("img", name="An example")).to_be_visible()
    expect(explanation.locator(".step").first).to_have_css("display", "flex")

    expect(page.get_by_text("about this one picture: crowd.png")).to_be_visible()
    enter(page, "Question", "Which things are left of the leftmost thing?")
    expect(explanation.locator(".answer b")).to_have_text("nothing")
    expect(explanation).not_to_contain_text("none is known")
    enter(page, "Question", "Which pictures have a sphere?")
    button(page, "Ask about all indexed pictures instead").click()
    expect(page.locator("#answer-pictures .tile").first).to_be_visible()
    enter(page, "Question", "Is there a cueb?")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(explanation).to_be_hidden()
    expect(page.locator("#answer-text")).to_be_empty()
    enter(page, "Question", "Is wug a shape?")
    expect(explanation).to_contain_text('"wug" is a value of "shape"')
    enter(page, "Question", "Which pictures have a cube?")
    count = len(server.service.reasoner.find("a cube", threshold=0.5))
    expect(explanation.locator(".answer b")).to_have_text(f"{count} pictures")
    expect(explanation.get_by_role("heading")).to_have_text("Which pictures have a cube?")
    expect(explanation.locator(".weakness")).to_have_count(0)
    expect(page.locator("#answer-pictures .loaded")).to_have_count(count)

    (junk := tmp_path / "junk.png").write_text("no picture")
    choose_file(page, "Choose a picture", junk)
    expect(page.get_by_role("alert")).to_be_visible()


def test_reviewing_a_sorting(page, server, folder):
    def stored(word):
        return {Path(one.picture).name: one.holds for one in shown(server, word)}

    tiles = sort(page, "cube, sphere, wug")
    classes = page.get_by_role("list", name="Classes")
    rows = server.service.reasoner.classify(folder, ["cube", "sphere", "wug"]).rows
    source = page.locator("#class-name").inner_text()
    first, *_ = names = [
        Path(row.picture).name for row in sorted(rows, key=lambda row: row.probability) if row.concept == source
    ]
    expect(tiles.locator(".file")).to_have_text(names)

    button(page, f"Confirm: {first}").click()
    toast(page, f"Confirmed 1 picture as {source}")
    expect(tiles.last).to_contain_text("confirmed")
    assert stored(source)[first]

    expect(page.locator(".busy")).to_have_count(0)
    second = tiles.first.locator(".file").inner_text()
    tiles.first.locator(".opener").focus()
    page.keyboard.type(" m")
    page.keyboard.type("toma\n")
    toast(page, "Moved 1 picture to toma")
    button(classes, re.compile("^toma")).click()
    expect(tiles.filter(has=button(page, f"Move: {second}"))).to_contain_text("moved")
    assert (stored("toma"), stored(source)[second]) == ({second: True}, False)

    sorted_rows = {
        Path(row["picture"]).name: row["concept"] for row in csv.DictReader(downloaded(page, "CSV").splitlines())
    }
    assert sorted_rows[second] == "toma"
    assert len(json.loads(downloaded(page, "COCO"))["images"]) == PICTURES

    undo(page, "toma")
    expect(button(classes, re.compile("^toma"))).to_have_count(0)
    button(classes, re.compile(f"^{source}")).click()
    button(page, "Select all shown").click()
    count = tiles.count()
    tiles.first.drag_to(button(classes, re.compile("^none of these")))
    toast(page, f"Moved {count} pictures to none of these")
    assert not stored(source)[first]


def test_thousands_of_sorted_pictures_come_a_page_at_a_time(page, server, monkeypatch):
    classify = blicket.Reasoner.classify

    def thousands(*arguments, **options):
        result = classify(*arguments, **options)
        rows = [{**vars(result.rows[0]), "picture": f"{result.folder}/{number}.png"} for number in range(5000)]
        return SimpleNamespace(**vars(result) | {"rows": rows})

    monkeypatch.setattr(blicket.Reasoner, "classify", thousands)
    tiles = sort(page, "cube, sphere")
    expect(page.get_by_text("5,000 pictures")).to_be_visible()
    expect(tiles).to_have_count(48)
    expect(tiles.first.locator(".unreadable")).to_be_visible()
    expect(tiles.last.locator(".unreadable")).to_have_count(0)
    button(page, "More pictures").click()
    expect(tiles).to_have_count(96)


def test_browsing_and_removing_words(page, server):
    go(page, "Words")
    expect(page.get_by_role("treeitem")).to_have_text(["shape", re.compile("wug.*1 example")])
    expect(page.get_by_role("img", name="An example of wug")).to_be_visible()
    assert "wug" in downloaded(page, "Turtle")
    button(page, "Remove the example from shape.png").click()
    expect(page.get_by_role("img", name="An example of wug")).to_have_count(0)
    undo(page, "forgotten")
    button(page, "Forget it").click()
    button(page.get_by_role("dialog"), "Forget it").click()
    toast(page, "Forgot “wug”")
    expect(page.get_by_role("treeitem", name="wug")).to_have_count(0)

    go(page, "History")
    expect(page.locator("#events .event-kind")).to_have_text(["forgotten", "undone", "taught", "bundled"])
    with page.expect_download() as download:
        button(page, "Download a backup").click()
    with blicket.Reasoner.open(download.value.path()) as backup:
        assert backup.concepts("wug") == []


def test_a_large_tree_is_shown_in_parts_and_walked_by_keys(page, empty, tmp_path):
    (table := tmp_path / "parts.csv").write_text("name,parent\n" + "".join(f"part {n:04},aaa\n" for n in range(1000)))
    with blicket.Reasoner.open(empty) as reasoner:
        reasoner.import_ontology(table)
    with opened(page, empty, screen="Words"):
        items = page.get_by_role("treeitem")
        items.first.press("ArrowRight")
        expect(items.filter(has_text="part")).to_have_count(200)
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("heading", name="part 0001")).to_be_visible()
        page.get_by_text("Show more of 1,000").click()
        expect(items.filter(has_text="part")).to_have_count(400)
        page.get_by_label("Filter the words").fill("0999")
        expect(items).to_have_text(["aaa", "part 0999"])


def test_every_screen_fits_a_narrow_window(page, server):
    def assert_it_fits():
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.set_viewport_size({"width": 360, "height": 700})
    search(page, "a wug").first.locator(".opener").click()
    expect(button(page, "Ask about it")).to_be_in_viewport(ratio=1)
    button(page, "Ask about it").click()
    enter(page, "Question", "How many wugs are behind the red thing?")
    expect(page.locator("#explanation .step").first).to_be_visible()
    go(page, "Teach")
    choose_file(page, "Choose a picture", DEMO / "crowd.png")
    expect(button(page, "Object 1")).to_be_visible()
    sort(page, "color")
    for screen in SCREENS:
        go(page, screen)
        expect(page.locator(".busy")).to_have_count(0)
        assert_it_fits()


def test_names_stay_text(page, empty, tmp_path):
    folder = tmp_path / HOSTILE
    folder.mkdir()
    for name in (f"{HOSTILE}#?%41+.png", os.fsdecode(b"caf\xe9.png")):
        shutil.copy(DEMO / "crowd.png", folder / name)
    with opened(page, empty, folder):
        button(page, "Index this folder").click()
        button(page, f"Search: {HOSTILE}").click()
        tiles = search(page, "a cube", count=2)
        expect(tiles.locator(".loaded")).to_have_count(2)
        tiles.filter(has_text=HOSTILE).locator(".opener").click()
        button(page, "Teach from it").click()
        enter(page, "What is in the chosen box?", HOSTILE)
        expect(page.locator("#learned")).to_contain_text("Learned")
        go(page, "Ask")
        choose_file(page, "Choose a picture", folder / f"{HOSTILE}#?%41+.png")
        enter(page, "Question", f"Exist(Filter(Scene(), {json.dumps(HOSTILE)}))")
        expect(page.locator("#explanation .word")).to_contain_text(HOSTILE)
        sort(page, "")
        for screen in ("Folders", "Sort", "Words", "History"):
            go(page, screen)
            expect(page.locator("main section:visible")).to_contain_text(HOSTILE)
        expect(page.locator("img[onerror]")).to_have_count(0)


def test_read_only_hides_what_would_change_things(page, taught, folder):
    changing = re.compile("Undo|Wrong|Right|Uncertain|Index|Upload|Update|Drop|Confirm|Move|Select|Forget|Remove|Teach")
    with opened(page, taught, folder, read_only=True):
        page.on("request", lambda request: calls.add(request.url.rpartition("/")[2]))
        calls = set()
        search(page, "a wug").first.locator(".opener").press("w")
        sort(page, "shape").first.locator(".opener").press("c")
        expect(page.get_by_role("link", name="Teach")).to_have_count(0)
        for screen in ("Folders", "Search", "Sort", "Words", "History"):
            go(page, screen)
            expect(page.locator(".busy")).to_have_count(0)
            expect(button(page, changing)).to_have_count(0)
        assert not calls & {"mark", "labels"}


def test_a_missing_or_wrong_token_and_a_server_that_is_gone(page, empty):
    with serve(empty) as server:
        page.goto(server.url)
        expect(page.get_by_text("needs the server’s token")).to_be_visible()
        enter(page, "Token", "güess")
        expect(page.get_by_text("The token is wrong")).to_be_visible()
        enter(page, "Token", f"{server.url}/#token={server.token}")
        go(page, "Words")
        page.reload()
        expect(page.get_by_role("treeitem").first).to_be_visible()

        page.context.set_offline(True)
        go(page, "History")
        expect(page.get_by_text("The server does not answer")).to_be_visible()
        page.context.set_offline(False)
        expect(page.locator("#events li")).to_have_count(1)
        expect(page.get_by_text("The server does not answer")).to_be_hidden()
        page.goto("about:blank")
