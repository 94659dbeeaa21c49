import json
import shlex
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from blicket import Reasoner
from blicket.cli.commands import app
from blicket.models.folder import ModelFolder
from blicket.ontology.knowledge import KnowledgeBase
from blicket.upkeep import upgrading


@pytest.fixture(autouse=True)
def successor(tmp_path, monkeypatch):
    """The bundled `photos` knows names, and the user has been told nothing."""
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/model.json").write_text(json.dumps({"settings": {"names": "a checkpoint"}}))
    monkeypatch.setattr(upgrading, "BUNDLED_MODELS", tmp_path)
    monkeypatch.setattr(upgrading, "user_state_path", lambda name: tmp_path / "state" / name)


def make(kb, name="photos", **settings):
    folder, knowledge = ModelFolder.read("tabletop"), KnowledgeBase(kb)
    with knowledge.transaction(write=True):
        replace(folder, settings=folder.settings | settings).install(knowledge, name)
    knowledge.database.close()


def test_an_earlier_model_is_told_of_once_and_the_file_stays_as_it_is(kb, caplog, monkeypatch):
    make(kb)
    content = kb.read_bytes()
    for _ in range(2):
        monkeypatch.setattr(upgrading, "_told", set())  # as in a new process
        Reasoner.open(kb).close()
    (message,) = caplog.messages
    assert kb.read_bytes() == content

    relearn, index = (shlex.split(command) for command in message.split("`")[1::2])
    assert index == ["blicket", "index", "FOLDER", "--kb", str(kb)]
    assert 'under "photos"' in CliRunner().invoke(app, relearn[1:], catch_exceptions=False).stdout


def test_once_in_a_process_where_no_marker_can_be_written(kb, tmp_path, caplog):
    make(kb)
    (tmp_path / "state").touch()
    for _ in range(2):
        Reasoner.open(kb).close()
    assert len(caplog.messages) == 1


@pytest.mark.parametrize("made", [{"names": "a checkpoint"}, {"name": "tabletop"}, {"assembly": "own parts"}])
def test_other_files_are_told_nothing(kb, caplog, made):
    make(kb, **made)
    Reasoner.open(kb).close()
    assert caplog.messages == []


def test_a_plain_relearn_always_says_how_to_move_on(kb):
    make(kb)
    for _ in range(2):
        assert "relearn --model photos" in CliRunner().invoke(app, ["relearn", "--kb", str(kb)]).stdout
