import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import OWL, RDF, RDFS, SKOS, Graph, Literal, Namespace, URIRef
from rdflib.compare import isomorphic
from safetensors import safe_open

import blicket
from blicket import BlicketError
from blicket.models.folder import ModelFolder
from tests.ontology import views
from tests.ontology.views import FIXTURES, ODD_NAMES, add, fixture, run

EX, BLICKET = Namespace(views.EX), Namespace("urn:blicket:")
PART_OF = URIRef("http://purl.obolibrary.org/obo/BFO_0000050")
SYNTAXES = {"ttl": "turtle", "jsonld": "json-ld", "nt": "nt", "rdf": "xml"}
ODD_IRIS = [EX["a b"], EX['"><x'], EX["é\n"], EX["dot."], "obo:1", "http://purl.obolibrary.org/obo/a(b)", EX["a&b"], EX]


@pytest.fixture(scope="module")
def garden(tmp_path_factory):
    with views.garden(tmp_path_factory.mktemp("garden")) as reasoner:
        yield reasoner


def exported(reasoner, file):
    reasoner.export(file)
    return Graph().parse(file, format=SYNTAXES[file.suffix[1:].lower()])


def blank(folder):
    """A knowledge base without any word."""
    model = ModelFolder.read(str(FIXTURES / "model-1"))
    ModelFolder(model.settings, model.heads, {}, [], {}).write(folder)
    return blicket.Reasoner.open(folder / "blank.kb", folder)


def assert_import_gives_the_same(reasoner, folder, extension):
    facts = exported(reasoner, folder / f"facts.{extension}")
    with blank(folder) as other:
        other.import_ontology(folder / f"facts.{extension}")
        again = exported(other, folder / "again.nt")
    assert isomorphic(again, facts), set(again) ^ set(facts)


def test_terms_keep_their_iris_and_their_form(garden, tmp_path):
    graph = exported(garden, tmp_path / "garden.TTL")
    taught = URIRef("urn:uuid:4ef83926-aca3-4eea-b133-fbe02ff4ec6a")
    assert set(graph.predicate_objects(EX.Wug)) == {
        (RDF.type, SKOS.Concept),
        (BLICKET.name, Literal("wug")),
        (SKOS.prefLabel, Literal("wug")),
        (SKOS.broader, EX.Vireo),
        (SKOS.exactMatch, taught),
        (BLICKET.alsoKnownAs, taught),
    }
    assert set(graph) >= {
        (EX.Bird, RDF.type, OWL.Class),
        (EX.Bird, RDFS.label, Literal("Vogel", "de")),
        (EX.Bird, SKOS.altLabel, Literal("fowl", "en")),
        (EX.Crane, RDFS.subClassOf, EX.Bird),
        (EX.Wing, PART_OF, EX.Bird),
        (EX.Vireo, SKOS.exactMatch, URIRef("http://other.example/V")),
    }
    assert (EX.Bird, OWL.disjointWith | ~OWL.disjointWith, EX.Machine) in graph


@pytest.mark.parametrize("extension", SYNTAXES)
def test_import_of_an_export_gives_the_same_facts(garden, tmp_path, extension):
    assert_import_gives_the_same(garden, tmp_path, extension)


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-4", "tabletop-words"])
def test_older_files_are_exported_whole_and_left_as_they_are(tmp_path, name):
    """Between them they have attributes, synonyms, definitions, parts and a metaconcept."""
    stored = (FIXTURES / f"{name}.kb").read_bytes()
    (tmp_path / "old.kb").write_bytes(stored)
    with blicket.Reasoner.open(tmp_path / "old.kb") as reasoner:
        assert_import_gives_the_same(reasoner, tmp_path, "ttl")
        with blicket.Reasoner.open(tmp_path / "blank.kb") as other:
            old, new = (
                {(c.name, c.iri, c.role, frozenset(c.parents), c.definition) for c in r.concepts()}
                for r in (reasoner, other)
            )
            assert old == new
            assert set(other.networkx_graph().edges) == set(reasoner.networkx_graph().edges)
    assert (tmp_path / "old.kb").read_bytes() == stored


WORDS = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=5)


@settings(max_examples=20)
@given(
    st.lists(st.lists(WORDS, max_size=2).map(lambda words: " ".join([*words, "x"])), min_size=1, max_size=6),
    st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5))),
    st.sampled_from([*SYNTAXES]),
)
def test_any_hierarchy_comes_back(tmp_path_factory, names, links, extension):
    with blank(tmp_path_factory.mktemp("first")) as reasoner:
        links = [(f"{EX}{child}", f"{EX}{parent}") for child, parent in links if parent < child < len(names)]
        add(reasoner, {f"{EX}{number}": name for number, name in enumerate(names)}, links)
        assert_import_gives_the_same(reasoner, tmp_path_factory.mktemp("second"), extension)


@pytest.mark.parametrize("extension", [*SYNTAXES, "graphml"])
def test_odd_names_and_iris_give_valid_files(tmp_path, extension):
    file, iris = tmp_path / f"odd.{extension}", [*map(str, ODD_IRIS)]
    with blank(tmp_path) as reasoner:
        add(reasoner, dict(zip(iris, ODD_NAMES, strict=True)), zip(iris[1:], iris, strict=False))
        if extension == "graphml":
            reasoner.export(file)
            graph = nx.read_graphml(file)
            names, links = {name for _, name in graph.nodes(data="name")}, graph.number_of_edges()
        else:
            graph = exported(reasoner, file)
            names, links = {*map(str, graph.objects(None, BLICKET.name))}, len([*graph[: RDFS.subClassOf]])
            assert set(graph.subjects()) > {EX["a%20b"], EX["%22%3E%3Cx"], EX["é%0A"], *map(URIRef, iris[3:-1])}
    is_xml = extension in ("rdf", "graphml")
    assert names == {name.replace("\x1b", "\\x1b") if is_xml else name for name in ODD_NAMES}
    assert links == len(iris) - 1
    assert b"\x1b" not in file.read_bytes()


@pytest.mark.parametrize("extension", [*SYNTAXES, "graphml", "safetensors"])
def test_no_local_path_is_exported(garden, tmp_path, extension):
    with blank(tmp_path) as empty:
        for reasoner in (garden, empty):
            content = reasoner.export(tmp_path / f"out.{extension}").file.read_bytes()
            assert not any(path in content for path in (b"file:", b"/pictures", bytes(tmp_path.parent)))


def test_the_networkx_graph_and_graphml(garden, tmp_path):
    graph = garden.networkx_graph()
    assert set(graph.out_edges(f"{EX}Vireo", keys=True)) == {
        (f"{EX}Vireo", f"{EX}Bird", "kind_of"),
        (f"{EX}Vireo", "http://other.example/V", "exact_match"),
    }
    assert (graph.nodes[f"{EX}Wug"]["examples"], len(graph.nodes[f"{EX}Wug"]["iris"])) == (2, 2)
    read = nx.read_graphml(garden.export(tmp_path / "garden.GraphML").file)
    assert sorted(read.edges(data="relation")) == sorted(graph.edges(data="relation"))
    assert len({number for *_, number in read.edges(data="id")}) == len(graph.edges)
    assert sorted(json.loads(read.nodes[f"{EX}Bird"]["labels"])) == ["Vogel", "bird", "fowl"]
    with fixture(4, tmp_path) as reasoner:
        relations = {relation for *_, relation in reasoner.networkx_graph().edges}
    assert relations == {"part_of", "not_part_of", "same_kind", "rival"}


def test_embeddings_go_by_name_or_else_by_iri(tmp_path):
    with fixture(3, tmp_path) as reasoner:
        wug, dax = reasoner.concept("wug"), reasoner.concept("dax")
        add(reasoner, {f"{EX}dax": "dax"})
        assert reasoner.export(tmp_path / "words.safetensors").concepts == 2
        with reasoner._state.knowledge.transaction():
            stored = reasoner._state.knowledge.embeddings.of(reasoner._state.knowledge.concept("wug"))
    with safe_open(tmp_path / "words.safetensors", "numpy") as file:
        assert set(file.keys()) == {"wug", dax.iri}
        assert np.array_equal(file.get_tensor("wug"), stored)
        assert json.loads(file.metadata()["concepts"])["wug"] == {"iri": wug.iri, "origins": ["taught", "taught"]}


def test_the_command_and_its_refusals(garden, tmp_path):
    written = json.loads(run(garden, "export", tmp_path / "facts.txt", "--format", "JSONLD", "--json"))
    assert written == {"file": str(tmp_path / "facts.txt"), "format": "json-ld", "concepts": 9}
    assert json.loads((tmp_path / "facts.txt").read_bytes())["@context"]["blicket"] == "urn:blicket:"
    for arguments, message in {
        (tmp_path / "facts.doc",): "tells no format",
        (tmp_path / "facts.ttl", "word"): 'no format "word"',
        (tmp_path / "none/facts.ttl",): "folder that exists",
        (garden._state.knowledge.database.path, "turtle"): "is a knowledge base",
    }.items():
        with pytest.raises(BlicketError, match=message):
            garden.export(*arguments)
