"""Each example runs as it is, and prints what it should. `train_from_answers.py` is run in engine/test_library.py."""

import ast
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PUBLIC = {"blicket", "blicket.engine", "blicket.learners", "blicket.perception"}


@pytest.fixture
def printed(capsys, tmp_path, monkeypatch):
    def run(name):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert not [*tmp_path.iterdir()]
        return capsys.readouterr().out.splitlines()

    return run


def test_in_an_application(printed):
    counts, refusal = printed("in_an_application.py")
    assert ast.literal_eval(counts) == {"washer": 3, "bolt": 2, "fastener": 5, "KX-204": None}
    assert refusal.startswith("Refused:")
    assert '"fastener"' in refusal


def test_own_measure_and_learner(printed):
    assert printed("own_measure_and_learner.py") == ["quinces: 3, pears: 1", "Without the learner: SiblingRadius"]


def test_own_detector_and_encoder(printed):
    assert printed("own_detector_and_encoder.py") == [
        "There are 5 objects.",
        "The square is blue, and 2 red things are left of it.",
    ]


def test_own_functions(printed):
    assert printed("own_functions.py") == ["High wugs: 2", "Fliers over a dax: 1"]


def test_query_the_knowledge_base(printed):
    assert printed("query_the_knowledge_base.py") == [
        'Stated by a lesson: A "coal tit" is a kind of tit.',
        "Birds: coal tit, great tit, songbird, tit, wren",
        "Parents of the coal tit: tit",
        "From the coal tit up: coal tit < tit < songbird < bird",
        "Links in the RDF graph: 5",
        "Is a coal tit a bird? yes (100.0%)",
    ]


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_uses_only_the_public_interface(example):
    nodes = [*ast.walk(ast.parse(example.read_text("utf-8")))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {module for module in modules if module.startswith("blicket")} <= PUBLIC
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and node.attr.startswith("_")]
    assert all(ast.unparse(node.value) == "self" for node in attributes)
