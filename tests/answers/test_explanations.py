"""Explanations: where an answer fails, where its words came from, and the page, also in a real browser."""

import base64
import copy
import dataclasses
import gc
import html
import io
import json
import math
import os
import pickle
import re
import shutil
import subprocess
import weakref
from pathlib import Path
from random import Random

import numpy as np
import pytest
import rich.console
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

import blicket
from blicket import BlicketError, Program, Scene
from blicket.cli.commands import app
from blicket.grammar.operations import OPERATIONS
from blicket.grammar.programs import ANSWERS
from blicket.perception import Detection
from tests.answers.test_weakest import weakness
from tests.collection import albums
from tests.drawings import CELL, draw_things
from tests.strategies import ON_SCENES, random_program, random_record
from tests.table import TABLE

NASTY = """<script>alert(1)</script> {{7*7}} {% x %} ' &amp; [bold]"""
NASTY_FILE = """<img src=x onerror=alert(1)>"{{7*7}}'.png"""
FIELDS = [
    "value",
    "probability",
    "program",
    "trace",
    "boxes",
    "reason",
    "parser",
    "confidence",
    "source",
    "facts",
    "rests_on",
    "notes",
    "items",
    "fired",
    "approximation",
    "failed_step",
]


def words_of(page):
    """As a reader sees them."""
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def pictures_in(page, tag):
    encoded = re.findall(rf'<{tag} \w+="data:image/jpeg;base64,([^"]*)"', page)
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in encoded]


# ---- Scenes of facts, and words


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    with blicket.Reasoner.open(tmp_path_factory.mktemp("table") / "table.kb", "tabletop") as reasoner:
        reasoner.teach("A toma is a small red cube.")
        yield reasoner


@pytest.mark.parametrize(
    ("question", "title", "detail"),
    [
        ("What size is the purple metal cube?", "Filter purple", "no purple metal cube. This step leaves no object."),
        ("What is left of the cube?", "Filter cube", "This step leaves 2 objects: 1 (100%), 2 (100%)."),
        ("Shared(Filter(Scene(), cube), color)", "Shared color", "the cubes have no color in common."),
    ],
)
def test_a_missing_answer_is_traced_to_the_step_that_fails(table, question, title, detail):
    found = weakness(table.ask(question, TABLE))
    assert found.headline == f"It fails at: {title}"
    assert found.detail.endswith(detail)


def test_the_tree_in_a_terminal(table):
    answer = table.ask("Are there more cubes than red things?", TABLE)
    assert answer.tree().splitlines() == [
        "no (100.0%)",
        "  CountGreaterThan(Filter(Scene(), cube), Filter(Scene(), red))",
        "    object               0    1    2    3    4    5",
        "    CountGreaterThan  no (100.0%)",
        "    |-Filter cube     0.00 1.00 1.00 0.00 0.00 0.00",
        "    | `-Scene         1.00 1.00 1.00 1.00 1.00 1.00",
        "    `-Filter red      1.00 0.00 1.00 0.00 0.00 1.00",
        "      `-Scene         1.00 1.00 1.00 1.00 1.00 1.00",
    ]
    console = rich.console.Console(file=io.StringIO(), width=200)
    console.print(answer)
    assert console.file.getvalue().strip() == answer.tree()


def test_a_scene_of_facts_shows_its_objects_and_only_the_defined_words(table):
    words = words_of(table.ask("How many tomas are left of the green thing?", TABLE).to_html())
    assert "2 red small cube rubber" in words
    assert "toma is defined as" in words
    assert "“A toma is a small red cube.”" in words
    assert "came with the model" not in words


@given(st.sampled_from([name for name in ON_SCENES if OPERATIONS[name].result in ANSWERS]), st.integers(0, 10**6))
def test_any_program_can_be_explained(table, operation, seed):
    draw = Random(seed)
    answer = table.ask(random_program(draw, operation, 2), Scene.from_clevr(random_record(draw)))
    assert answer.to_html().count('type="radio"') == len(answer.trace)
    assert answer.tree().splitlines()[0] == str(answer)
    assert ("<- fails" in answer.tree()) == (answer.value is None)


def test_the_most_objects_and_the_deepest_program(table):
    crowd = Scene.from_facts([["red"] if number % 4 else ["blue"] for number in range(1000)])
    answer = table.ask(Program.parse(f"Count({'Filter(' * 198}Scene(){', blue)' * 198})"), crowd)
    assert max(map(len, answer.tree().splitlines()[2:])) < 200
    assert "about 250 of 1,000 objects" in answer.tree()
    assert len(answer.to_html()) < 2_000_000


def test_a_chain_of_facts_names_the_file_and_the_lesson(reasoner, tmp_path):
    (tmp_path / "my taxa.ttl").write_text(
        """@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
           :fep rdfs:label "fep" ; rdfs:subClassOf :zav . :zav rdfs:label "zav" ."""
    )
    reasoner.import_ontology(tmp_path / "my taxa.ttl")
    reasoner.teach("A wug is a kind of fep.")
    words = words_of(reasoner.ask("Is a wug a kind of zav?").to_html())
    assert re.search(r'"wug" is a kind of "fep" taught on [-\d]{10}: “A wug is a kind of fep.”', words)
    assert '"fep" is a kind of "zav" imported from my taxa.ttl' in words


def test_a_fact_that_is_lacking_is_where_a_question_about_words_fails(reasoner):
    reasoner.teach("A wug is a kind of fep.")
    stated, lacking = "MetaVerify(Word(fep), Word(wug), hypernym)", "MetaVerify(Word(fep), Word(car), meronym)"
    found = weakness(reasoner.ask(f"And({stated}, {lacking})"))
    assert found.headline == "It fails at: MetaVerify meronym"
    assert found.detail == 'There is no answer, since no fact says whether "fep" is a part of "car".'


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_an_older_file_is_explained_as_it_is(version, kb):
    shutil.copy(Path(__file__).parents[1] / f"fixtures/format-{version}.kb", kb)
    before = kb.read_bytes()
    with blicket.Reasoner.open(kb) as reasoner:
        name = next(concept.name for concept in reasoner.concepts() if concept.examples)
        page = reasoner.ask(Program("Kinds", (Program("Word", (), name),))).to_html()
    assert f"{name} was taught from" in words_of(page)
    assert kb.read_bytes() == before


def test_a_pair_that_failed_shows_its_reason(table):
    (answer,) = table.ask_many([("Is there a bycicle?", TABLE)])
    assert answer.tree() == str(answer)
    assert 'Unknown word "bycicle"' in words_of(answer.to_html())


# ---- Pictures


def cells(image):
    return [Detection((left, 0, left + CELL, CELL)) for left in range(0, image.width - CELL + 1, CELL)][:3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name, things in {"wug.png": ["wug"], NASTY_FILE: ["dax"], "row.png": ["wug", "dax"]}.items():
        draw_things(things, len(things))[0].save(folder / name)
    return folder


@pytest.fixture(scope="module")
def taught(folder):
    with blicket.Reasoner.open(folder / "taught.kb", detector=cells) as reasoner:
        reasoner.teach("This is a wug. A wug is a kind of fep.", folder / "wug.png")
        reasoner.teach("This is a dax.", folder / NASTY_FILE)
        reasoner.teach("This is not a wug.", folder / NASTY_FILE)
        reasoner.teach("The wug is chasing the dax.", folder / "row.png")
        yield reasoner


def test_a_word_shows_its_examples_their_files_and_its_facts(taught, folder):
    page = taught.ask("Is there a wug?", folder / "row.png").to_html()
    words = words_of(page)
    assert "wug was taught from 1 example; has 1 counter-example." in words
    assert 'wug.png "wug" is a kind of "fep" taught on' in words
    assert f"is not {NASTY_FILE}" in words
    fish, crop = Image.open(folder / "wug.png"), pictures_in(page, "img")[0]
    assert np.abs(np.asarray(crop, float) - np.asarray(fish)).mean() < 4


def test_kinds_values_and_relations_are_traced_too(taught, folder):
    words = words_of(
        taught.ask("What color is the fep that is chasing the rightmost thing?", folder / "row.png").to_html()
    )
    assert re.search(r'fep takes in its 1 seen kind. "wug" is a kind of "fep" taught on .*?” wug.png wug', words)
    assert "chasing was taught from 1 pair of boxes. row.png" in words
    assert "right follows from where the boxes are." in words
    assert re.search(r"color has \d+ values to choose from", words)


def test_a_hypernym_shows_only_the_facts_that_lead_up_to_it(reasoner, drawn):
    reasoner.teach(
        "This is a wug. A wug is a kind of fep. A fep is a kind of zav. A wug is a kind of kiv.", drawn("wug")
    )
    words = words_of(reasoner.ask("Is there a zav?", drawn("wug")).to_html())
    assert 'The kind of "zav" that fits object 0 best is "wug".' in words
    assert set(re.findall(r'"(\w+)" is a kind of "(\w+)"', words)) == {("wug", "fep"), ("fep", "zav")}


def test_a_hypernym_tells_which_kind_each_object_was_taken_for(kb):
    with albums.taught(kb, "wug", "dax") as reasoner:
        reasoner.teach("A wug is a kind of fep. A dax is a kind of fep.")
        scene = albums.scene("dax", "stone", "wug")
        answer, plain = reasoner.ask_many((f"Is there a {word}?", scene) for word in ("wug", "fep"))[::-1]
        reasoner.teach("This is a fep.", *(albums.scene("stone", seed=seed) for seed in "abc"))
        assert 'Object 1 fits "fep" itself better' in reasoner.ask("Is there a fep?", scene).tree()
    assert re.findall(r'kind of "fep" that fits object (\d) best is "(\w+)"', answer.tree()) == [
        ("0", "dax"),
        ("2", "wug"),
    ]
    assert "fits object" not in plain.tree()


def test_an_answer_keeps_what_was_so_when_it_was_asked(kb, drawn):
    with blicket.Reasoner.open(kb) as reasoner:
        reasoner.teach("This is a wug.", drawn("wug"))
        before = reasoner.ask("Is there a wug?", drawn("wug"))
        reasoner.teach("This is a wug.", drawn("wug", seed=1))
        after = reasoner.ask("Is there a wug?", drawn("wug"))
    kb.unlink()
    assert '"wug" was taught from 1 example.' in before.tree()
    assert '"wug" was taught from 2 examples.' in after.tree()
    assert len(pictures_in(after.to_html(), "img")) == 2


def test_an_answer_is_still_a_plain_value(taught, folder):
    answer = taught.ask("Is there a wug?", folder / "row.png")
    bare = dataclasses.replace(answer)
    assert [*dataclasses.asdict(answer)] == FIELDS
    assert (answer, hash(answer), repr(answer)) == (bare, hash(bare), repr(bare))
    assert pickle.loads(pickle.dumps(answer)).to_html() == copy.deepcopy(answer).to_html() == answer.to_html()
    assert bare.to_html().count('class="box') == 2


def test_a_large_photograph_is_upright_small_and_without_its_metadata(taught, tmp_path):
    photograph, exif = Image.new("RGB", (4000, 3000), "blue"), Image.Exif()
    photograph.paste("red", (0, 0, 2000, 3000))
    exif[0x0112], exif[0x013B] = 6, "a secret artist"  # its left is the top
    photograph.save(tmp_path / "large.jpg", exif=exif, comment="a secret place")
    (shown,) = pictures_in(taught.ask("Is there a wug?", tmp_path / "large.jpg").to_html(), "image")
    assert b"secret" not in shown.fp.getvalue()
    assert shown.size == (768, 1024)
    assert np.argmax(shown.getpixel((400, 100))) == 0
    assert np.argmax(shown.getpixel((400, 900))) == 2


def test_a_picture_in_memory_is_shown_as_it_was_and_is_not_held(taught, folder):
    frame = np.array(Image.open(folder / "row.png"))
    answer, held = taught.ask("Is there a wug?", frame), weakref.ref(frame)
    frame[:] = 0
    del frame
    gc.collect()
    assert held() is None
    assert np.mean(pictures_in(answer.to_html(), "image")[0]) > 100


def test_a_file_that_changed_is_not_shown_under_the_old_boxes(taught, folder, tmp_path):
    file = shutil.copy(folder / "row.png", tmp_path)
    answer = taught.ask("Is there a wug?", file)
    shutil.copy(folder / "wug.png", file)
    assert not pictures_in(answer.to_html(), "image")
    assert "The file has changed or gone" in answer.to_html()


def test_a_scene_shows_its_crops_or_the_picture_that_is_given(taught, folder):
    answer = taught.ask("Is there a wug?", taught.see(folder / "row.png", [(0, 0, CELL, CELL)]))
    (crops,), (whole,) = (pictures_in(answer.to_html(picture), "image") for picture in (None, folder / "row.png"))
    left, right = np.split(np.abs(np.asarray(crops, float) - np.asarray(whole)), 2, axis=1)
    assert left.mean() < 5 < 50 < right.mean()
    with pytest.raises(BlicketError, match="224 x 224 pixels, but the answer is about one of 448 x 224"):
        answer.to_html(folder / "wug.png")


# ---- The command


@pytest.fixture
def ask(taught, folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda *arguments: CliRunner().invoke(app, ["ask", *map(str, arguments), "--kb", "taught.kb"])


def test_the_command_writes_one_page_for_several_pictures(ask, tmp_path):
    pictures = "wug.png", NASTY_FILE, "absent.png"
    result = ask("Is there a wug?", *pictures, "--box", "0,0,224,224", "--json", "--explain", tmp_path / "why.html")
    assert "absent.png" in str(result.exception)
    assert [[*row] for row in json.loads(result.stdout)] == [["picture", *FIELDS]] * 3
    page = (tmp_path / "why.html").read_text("utf-8")
    assert len(pictures_in(page, "image")) == 2
    assert "Cannot read the picture absent.png" in page
    assert words_of(page).count("wug was taught") == 1


def test_the_command_explains_words_without_a_picture(ask, tmp_path):
    assert ask("Is a wug a kind of fep?", "--explain", tmp_path / "why.html").stdout.startswith("yes (100.0%)\n")
    assert "from what is stated" in (tmp_path / "why.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wug.png", "row.png"], "ends in .html"),
        (["taught.kb"], "ends in .html"),
        (["absent/why.html"], "folder that exists"),
        (["why.html", *["wug.png"] * 501], "at most 500"),
    ],
)
def test_the_command_refuses_before_it_works_and_overwrites_no_picture(ask, folder, arguments, message):
    before = (folder / "wug.png").read_bytes()
    result = ask("Is there a wug?", "--explain", *arguments)
    assert (result.stdout, (folder / "wug.png").read_bytes()) == ("", before)
    assert message in str(result.exception)


# ---- In a browser

# The host is a notebook with two answers in it. It also frames a whole page, whose own policy then applies.
HOST = """<!doctype html><meta charset="utf-8">
<body><div class="step"><span class="flag" id="own">own</span></div>{first}{second}
<iframe width="360" height="700" srcdoc="{page}"></iframe><pre id="found"></pre>
<script>onload = () => {{
  const page = frames[0].document, all = (root, selector) => [...root.querySelectorAll(selector)];
  const style = element => element.ownerDocument.defaultView.getComputedStyle(element);
  const lit = root => all(root, ".box").map(box => style(box).strokeWidth == "3px");
  const pick = (root, title) => all(root, ".step").find(step => step.innerText.includes(title)).click();
  const [first, second] = all(document, ".blicket");
  pick(first, "Filter wug"), pick(second, "Filter dax"), pick(page, "Filter dax");
  found.textContent = JSON.stringify({{
    lit: [first, second, page].map(lit),
    own: [style(own).backgroundColor, style(own.parentNode).display],
    scripts: all(page, "script, [onerror]").length + all(document, ".blicket :is(script, [onerror])").length,
    images: all(page, "img").map(image => image.naturalWidth),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    colors: [style(page.querySelector(".blicket")).backgroundColor, style(page.querySelector(".blicket")).color],
    text: page.body.innerText,
  }});
}}</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_and_two_notebook_cells_in_a_browser(kb, folder, tmp_path):
    (tmp_path / "names.ttl").write_text(
        f"""@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
            :wug rdfs:label "wug" ; rdfs:subClassOf :odd . :odd rdfs:label {json.dumps(NASTY)} ."""
    )
    with blicket.Reasoner.open(kb, detector=cells) as reasoner:
        reasoner.import_ontology(tmp_path / "names.ttl")
        reasoner.teach("This is a wug.", folder / "wug.png")
        reasoner.teach("This is a dax.", folder / NASTY_FILE)
        both = f"Union(Filter(Filter(Scene(), {json.dumps(NASTY)}), wug), Filter(Scene(), dax))"
        answer = reasoner.ask(f"Count({both})", folder / "row.png")
    host = HOST.format(first=answer._repr_html_(), second=answer._repr_html_(), page=html.escape(answer.to_html()))
    (tmp_path / "host.html").write_text(host, "utf-8")

    quiet = ["gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage"]
    command = ["chromium", "--headless", "--no-first-run", *(f"--disable-{part}" for part in quiet)]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--blink-settings=preferredColorScheme=0", "--dump-dom", (tmp_path / "host.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, check=True).stdout
    found = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', dom, re.DOTALL)[1]))

    assert found["lit"] == [[True, False], [False, True], [False, True]]
    assert found["own"] == ["rgba(0, 0, 0, 0)", "block"]
    assert (found["scripts"], found["overflow"]) == (0, 0)
    assert found["images"] == [CELL] * 3
    assert f"Filter {NASTY}" in found["text"]
    assert NASTY_FILE in found["text"]
    paper, ink = (math.fsum(map(int, re.findall(r"\d+", color))) / 3 for color in found["colors"])
    assert paper < 50 < 200 < ink


def test_the_page_may_load_nothing_and_run_nothing(taught, folder):
    page = taught.ask("Is there a wug?", folder / "row.png").to_html()
    assert re.search(r"""content="default-src 'none'; img-src data:; style-src 'sha256-[^']+'; """, page)
    assert {link[:5] for link in re.findall(r'<[^>]* (?:src|href)="([^"]*)"', page)} == {"data:"}
