"""What a command loads, once its words have been used. benchmarks/starting.py has the times."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import blicket
from blicket.cli.demo import PICTURES

NETWORKS = {"transformers", "timm", "torchvision", "onnxruntime", "huggingface_hub", "tokenizers"}
COMPILERS = {"torch._dynamo", "sympy", "numba.np.arraymath"}
OTHERS = {"scipy.linalg", "scipy.special", "scipy.cluster", "rich", "jinja2", "rdflib"}
COMMANDS = {"fastapi", "uvicorn", "mcp", "blicket.research"}
UNNEEDED = NETWORKS | COMPILERS | OTHERS | COMMANDS
FOR_LESSONS = {"networkx", "lark"}
TEXTS = {
    "photos": ("How many shiny teapots are left of a wug?", "a red teapot on a table"),
    "tabletop": ("What color is the largest thing that is behind a cube?", "a sphere left of a cube"),
}


@pytest.fixture(scope="module", params=TEXTS)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def picture(model, tmp_path_factory):
    (folder := tmp_path_factory.mktemp(model) / "pictures").mkdir()
    return Path(shutil.copy(PICTURES / "color.png", folder))


@pytest.fixture(scope="module")
def warm(model, picture):
    with blicket.Reasoner.open(picture.parent.with_suffix(".kb"), model) as reasoner:
        reasoner.index(picture.parent)
        if model == "photos":
            reasoner.teach("This is a wug.", picture)
        yield reasoner


def without(modules, picture, *arguments):
    """The result of a command that imports none of the modules. It may take a first run to fill the caches on disk."""
    options = ["--json", "--kb", picture.parent.with_suffix(".kb")]
    line = [sys.executable, "-X", "importtime", "-m", "blicket", *arguments, *options]
    for _ in range(2):
        done = subprocess.run(line, capture_output=True, text=True, check=True)
        imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
        assert "torch" in imported
        if not imported & modules:
            return json.loads(done.stdout)
    pytest.fail(f"It imported {sorted(imported & modules)}.")


def test_a_question_about_an_indexed_picture(model, picture, warm):
    question, _ = TEXTS[model]
    expected = warm.ask(question, picture)
    answer = without(UNNEEDED | FOR_LESSONS, picture, "ask", question, picture)
    assert (answer["value"], answer["probability"]) == (expected.value, pytest.approx(expected.probability))


def test_a_search(model, picture, warm):
    _, search = TEXTS[model]
    (expected,) = warm.find(search)
    (found,) = without(UNNEEDED | FOR_LESSONS, picture, "find", search)
    assert found["probability"] == pytest.approx(expected.probability)


def test_a_lesson_about_an_indexed_picture(picture, warm):
    without(UNNEEDED, picture, "teach", "This is a dax.", picture)
    assert [concept.name for concept in warm.concepts("dax")] == ["dax"]
