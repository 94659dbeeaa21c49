import shutil
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import SKOS, Graph, Namespace, URIRef
from rdflib.compare import isomorphic

import blicket
from blicket.grammar.vocabulary import Role
from blicket.ontology.history import Origin
from blicket.ontology.importing.interpreting import interpret
from blicket.ontology.importing.revising import withdraw
from blicket.ontology.importing.storing import store
from blicket.ontology.importing.term_labels import Ranking
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.reading.files import read
from tests.ontology.importing import PREFIXES, by_name, importer

BLICKET = Namespace("urn:blicket:")


@pytest.fixture
def turtle(tmp_path, reasoner):
    return importer(reasoner, tmp_path)


def test_a_revised_file_replaces_its_earlier_version(reasoner, turtle):
    turtle(':a rdfs:label "wugg" ; skos:altLabel "wuglet" ; rdfs:subClassOf :dax . :fep rdfs:subClassOf :dax .')
    turtle(':a a owl:Class ; rdfs:label "swimmer" .', "other.ttl")
    report = turtle(':a rdfs:label "wug" ; skos:altLabel "wuglet" ; rdfs:subClassOf :toma . :dax a owl:Class .')
    assert (report.new_concepts, report.new_links, report.removed_concepts, report.removed_links) == (1, 1, 1, 2)
    known = by_name(reasoner)
    assert known["wug"].parents == ("toma",)
    assert not {"wugg", "fep"} & known.keys()


def test_a_revision_keeps_what_was_taught_and_what_another_file_states(reasoner, turtle, drawn):
    turtle("".join(f":{name} rdfs:subClassOf :beast .\n" for name in ("wug", "dax", "fep", "toma", "zib")))
    turtle(":fep rdfs:subClassOf :beast .", "other.ttl")
    reasoner.teach("This is a wug. A dax is a kind of swimmer. A blick is a red toma.", drawn("wug"))
    report = turtle(":beast a owl:Class .")
    known = by_name(reasoner)
    assert [known[name].parents for name in ("wug", "dax", "fep", "toma")] == [(), ("swimmer",), ("beast",), ()]
    assert (known["wug"].examples, "zib" in known, report.removed_concepts) == (1, False, 1)
    assert '"dax", "toma", "wug"' in report.notes[0]
    assert "toma" in str(known["blick"].definition)
    assert not turtle(":beast a owl:Class .").changed
    assert reasoner.check() == []


@pytest.mark.parametrize("taught_first", [True, False])
def test_a_word_follows_a_term_that_changes_its_iri(reasoner, turtle, drawn, taught_first):
    steps = [
        lambda: reasoner.teach("This is a wug.", drawn("wug")),
        lambda: turtle(':old a owl:Class ; rdfs:label "wug" .'),
    ]
    for step in steps if taught_first else steps[::-1]:
        step()
    assert turtle(':new a owl:Class ; rdfs:label "wug" .').matched_concepts == 1
    assert [(c.iri, c.examples) for c in reasoner.concepts() if c.name == "wug"] == [("http://example.org/new", 1)]


def test_a_revision_leaves_a_name_that_the_user_gave(reasoner, turtle):
    turtle(':a a owl:Class ; rdfs:label "wug" .')
    reasoner.rename("wug", "swimmer")
    turtle(':a a owl:Class ; rdfs:label "wuglet" .')
    assert by_name(reasoner)["swimmer"].iri == "http://example.org/a"
    turtle(":dax a owl:Class .")
    assert by_name(reasoner)["swimmer"].iri == "http://example.org/a"
    reasoner.forget("http://example.org/a")
    assert reasoner.check() == []


def test_a_file_imported_under_an_older_format_is_revised_too(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/format-4.kb", tmp_path / "old.kb")
    old = KnowledgeBase(tmp_path / "old.kb")
    with old.transaction():  # which does not upgrade it
        event = old.history._insert(Origin.IMPORTED, (tmp_path / "terms.ttl").resolve().as_uri())
        for name in ("zib", "zibling"):
            old.add_iri(concept := old.add_concept(Role.CONCEPT), f"urn:x:{name}", event)
            old.add_label(concept, name, event)
        old.facts.add(concept, "kind_of", concept - 1, event)
    old.database.close()
    with blicket.Reasoner.open(tmp_path / "old.kb") as reasoner:
        report = importer(reasoner, tmp_path)("<urn:x:zib> a owl:Class .")
        assert (report.new_concepts, report.removed_concepts, report.removed_links) == (0, 1, 1)


def statement(term, choice, other):
    """Parents and parts have lower numbers, and matches lead nowhere, so that no two files make a cycle."""
    return [
        f":t{term} rdfs:subClassOf :t{min(term, other)} .",
        f":t{min(term, other)} obo:BFO_0000050 :t{term} .",
        f":t{term} skos:broader :t{min(term, other)} .",
        f':t{term} a owl:Class ; rdfs:label "name {other}" .',
        f':t{term} a owl:Class ; skos:altLabel "name {other}"@de .',
        f":t{term} a owl:Class ; skos:exactMatch :far{term}{other} .",
    ][choice]


FILES = st.lists(st.builds(statement, *[st.integers(0, 5)] * 3), min_size=1, max_size=8).map("\n".join)


def after(folder, *steps):
    """What is known after each (name, text) is imported or, with no text, withdrawn."""
    knowledge = KnowledgeBase(None)
    with knowledge.transaction(write=True):
        knowledge.create("test", {}, b"")
        for name, text in steps:
            file = folder / f"{name}.ttl"
            if text is None:
                for source in knowledge.sources.ever_at(file.as_uri()):
                    withdraw(knowledge, source)
                continue
            file.write_text(PREFIXES + text, "utf-8")
            store(knowledge, interpret(read(file), Ranking(None)), separate=True)
            assert not store(knowledge, interpret(read(file), Ranking(None))).changed
        iri, rows = knowledge.iri, knowledge.database.rows
        return (
            {iri(concept) for (concept,) in rows("SELECT id FROM concept")},
            {(iri(c), *rest) for c, *rest in rows("SELECT concept, text, id IN alternative_label FROM label")},
            {(iri(a), iri(b)) for a, b in rows("SELECT subject, object FROM fact")},
            {(iri(a), iri(b)) for a, b in rows("SELECT subject, object FROM link")},
            {*rows("SELECT subject, object FROM alignment")},
            {*rows("SELECT iri, is_skos FROM mention")},
        )


@settings(max_examples=25)
@given(FILES, FILES, FILES)
def test_an_earlier_version_leaves_no_trace(tmp_path_factory, first, other, second):
    known = partial(after, tmp_path_factory.mktemp("versions").resolve())
    assert known(("a", first), ("b", other), ("a", second)) == known(("b", other), ("a", second))
    assert known(("a", first), ("b", other), ("a", None)) == known(("b", other))


def test_a_revision_can_be_undone(reasoner, turtle):
    first = ':a rdfs:label "wug" ; skos:altLabel "wuglet", "zib" ; rdfs:subClassOf :PO_1, :dax .'
    turtle(first)
    before = reasoner.concepts()
    turtle(':a skos:altLabel "wuglet" ; rdfs:subClassOf :PO_1 . :PO_1 rdfs:label "herb" .')
    turtle(':PO_1 a owl:Class ; rdfs:label "weed" . :a a owl:Class ; rdfs:label "x" .', "other.ttl")
    reasoner.undo()
    reasoner.undo()
    assert (reasoner.concepts(), turtle(first).changed, reasoner.check()) == (before, False, [])


def exported(reasoner, file):
    """Without the IRIs that were minted for one knowledge base alone."""
    reasoner.export(file)
    graph = Graph().parse(file)
    for main, other in [*graph.subject_objects(BLICKET.alsoKnownAs)]:
        graph -= [(main, BLICKET.alsoKnownAs, other), (main, SKOS.exactMatch, other)] * other.startswith("urn:uuid:")
    return graph


def test_an_export_gives_the_same_facts(reasoner, turtle, kb, tmp_path):
    reasoner.teach(
        "A wug is a kind of bird. A wug has a plume. A horn is not a part of a wug. Brief and lengthy are durations. "
        "Pup is a synonym of dog. A blick is a brief wug. Mauve and red describe the same property."
    )
    reasoner.teach("MetaVerify(Word(wug), Word(dog), rival)")
    reasoner.rename("zebra", "striped horse")
    turtle(""":w rdfs:label "Wug" ; rdfs:subClassOf :beast ; owl:disjointWith :a ; skos:exactMatch <urn:x:far> .
        :a skos:prefLabel "cat"@en, "Katze"@de ; skos:broader :beast . :b a owl:Class ; rdfs:label "cat" .""")
    graph, before = exported(reasoner, tmp_path / "out.ttl"), kb.read_bytes()
    assert (URIRef("http://example.org/w"), BLICKET["name"], None) in graph
    assert not reasoner.import_ontology(tmp_path / "out.ttl").changed
    assert kb.read_bytes() == before
    with blicket.Reasoner.open(tmp_path / "fresh.kb") as fresh:
        assert fresh.import_ontology(tmp_path / "out.ttl").left_out == {}
        assert not fresh.import_ontology(tmp_path / "out.ttl").changed
        assert isomorphic(exported(fresh, tmp_path / "again.ttl"), graph)
        assert [(c.name, c.iri, c.role) for c in fresh.concepts()] == [
            (c.name, c.iri, c.role) for c in reasoner.concepts()
        ]


def test_a_definition_that_cannot_stand_is_left_out(reasoner, turtle):
    report = turtle(""":wug blicket:definition "Filter(Scene(), nothing)" . :dax blicket:definition "Count(" .
        :dog blicket:definition 'Filter(Scene(), "http://example.org/wug")' .""")
    assert sorted(report.left_out.values()) == [1, 2]
    assert not any(concept.definition for concept in reasoner.concepts())
