import shutil

import pytest

import blicket
from blicket.cli.demo import PICTURES, SCRIPT
from tests.server.serving import serve


@pytest.fixture(scope="session")
def _table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    shutil.copytree(PICTURES, folder / "pictures")
    with blicket.Reasoner.open(folder / "table.kb", "tabletop") as reasoner:
        reasoner.teach(SCRIPT[0][1], folder / "pictures" / SCRIPT[0][0])
        reasoner.index(folder / "pictures")
    return folder


@pytest.fixture
def table(_table, tmp_path):
    """A folder with `table.kb`, which knows a wug, and `pictures`, the demo's three, which it has indexed."""
    shutil.copytree(_table, folder := tmp_path / "table")
    with blicket.Reasoner.open(folder / "table.kb") as reasoner:
        assert [index.folder for index in reasoner.indexes()] == [str(folder / "pictures")]
    return folder


@pytest.fixture
def served(table):
    with serve(table / "table.kb") as served:
        yield served


@pytest.fixture
def client(served):
    return served.client
