"""What an application relies on: no files, pictures from memory, results as JSON, and light imports."""

import io
import json
import os
import subprocess
import sys
import tempfile
import threading

import pytest
from typer.testing import CliRunner

from blicket import BlicketError, Reasoner
from blicket.cli.commands import app
from blicket.cli.demo import PICTURES
from blicket.common.lazy import lazy_imports
from blicket.common.serializing import to_json

LESSON, QUESTION = "The large sphere is dax.", "Is there a dax thing?"
PICTURE = PICTURES / "color.png"


def test_a_reasoner_in_memory_does_everything_and_leaves_nothing(tmp_path, monkeypatch):
    work, temporary = tmp_path / "work", tmp_path / "temporary"
    work.mkdir()
    temporary.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    with Reasoner.open(":memory:", "tabletop") as reasoner, Reasoner.open(":memory:", "tabletop") as other:
        reasoner.teach(LESSON, PICTURE)
        assert reasoner.ask(QUESTION, PICTURE).value is True
        assert reasoner.index(PICTURES).encoded == 3
        assert str(PICTURE) in [found.picture for found in reasoner.find("a dax sphere") if found.probability > 0.5]
        assert {row.picture: row.concept for row in reasoner.classify(PICTURES)}[str(PICTURE)] == "dax"
        assert reasoner.sparql('ASK { ?s ?p ?o FILTER(STR(?o) = "dax") }').askAnswer
        assert (other.concepts("dax"), other.indexes()) == ([], [])
        reasoner.backup(tmp_path / "copy.kb")
        other.merge(tmp_path / "copy.kb")
        assert other.concept("dax").examples == 1
        reasoner.undo()
        assert (reasoner.concepts("dax"), reasoner.check()) == ([], [])
        assert [*temporary.glob("blicket-*")]
    assert [*work.iterdir(), *temporary.glob("blicket-*")] == []
    with pytest.raises(BlicketError, match="closed"):
        reasoner.concepts()


def test_a_path_can_still_name_a_file_called_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Reasoner.open("./:memory:", "tabletop").close()
    assert [file.name for file in tmp_path.iterdir()] == [":memory:"]


def piped(content):
    def write():
        with os.fdopen(sink, "wb") as file:
            file.write(content)

    source, sink = os.pipe()
    threading.Thread(target=write, daemon=True).start()
    return os.fdopen(source, "rb", buffering=0)


@pytest.mark.parametrize("wrap", [bytes, io.BytesIO, piped])
def test_a_picture_from_memory_serves_wherever_a_path_does(wrap):
    picture = wrap(PICTURE.read_bytes())
    with Reasoner.open(":memory:", "tabletop") as reasoner:
        reasoner.teach(LESSON, picture)
        answer, scene = reasoner.ask(QUESTION, picture), reasoner.see(picture)
        assert answer.value is True
        assert answer == reasoner.ask(QUESTION, PICTURE)
        good, empty = reasoner.ask_many([(QUESTION, picture), (QUESTION, wrap(b""))])
        assert good == answer
        assert "empty" in empty.reason
        assert "data:image/jpeg" in answer.to_html()
        assert "rest of the picture is blank" not in reasoner.ask(QUESTION, scene).to_html(picture)
        reasoner.forget("dax", picture=picture)
        assert not any(concept.examples for concept in reasoner.concepts("dax"))


def test_results_give_what_the_commands_print(kb):
    with Reasoner.open(kb, "tabletop") as reasoner:
        reasoner.index(PICTURES)
        results = {
            ("ask", "How many cubes are there?", str(PICTURE)): reasoner.ask("How many cubes are there?", PICTURE),
            ("concepts", "cube"): reasoner.concept("cube"),
            ("history",): reasoner.history(),
            ("find", "a cube"): reasoner.find("a cube"),
        }
        report = reasoner.index(PICTURES).to_json()
    for command, result in results.items():
        assert to_json(result) == json.loads(CliRunner().invoke(app, [*command, "--kb", str(kb), "--json"]).stdout)
    assert (report["unchanged"], report["broken"]) == (3, [])


def test_a_lazy_module_is_imported_when_it_is_used(tmp_path, monkeypatch):
    (tmp_path / "heavy_module.py").write_text("VALUE = 7")
    monkeypatch.syspath_prepend(tmp_path)
    with lazy_imports(__name__):
        import heavy_module

        elsewhere = {"__name__": "elsewhere"}
        exec("import json", elsewhere)
    assert elsewhere["json"] is json
    assert "heavy_module" not in sys.modules
    assert heavy_module.VALUE == 7
    assert sys.modules.pop("heavy_module")


def test_importing_blicket_loads_nothing_heavy():
    script = "import sys, blicket; print(*{'torch', 'numpy', 'rdflib', 'PIL', 'networkx'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""


def test_every_public_method_documents_its_arguments_and_an_example():
    for name in vars(Reasoner):
        if not name.startswith("_"):
            method = getattr(Reasoner, name)
            arguments = method.__annotations__.keys() - {"return"}
            assert [part for part in ("Example", *arguments) if f"{part}:" not in method.__doc__] == [], name
