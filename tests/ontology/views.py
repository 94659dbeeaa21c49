"""Knowledge bases to read out."""

import shutil
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

import blicket
from blicket.cli.commands import app
from blicket.engine.scene import PictureScene
from blicket.grammar.vocabulary import Role
from blicket.ontology.facts import Relation
from blicket.ontology.history import Origin
from blicket.perception.encoders.backbones import DINOV2_SMALL
from blicket.perception.encoders.crops import crop_fingerprint

FIXTURES = Path(__file__).parents[1] / "fixtures"
EX = "http://example.org/"
ODD_NAMES = ['say "hi"', "<b>&amp;</b>", "=1+1", "two\nlines", "\x1b[31mred", "'); DROP TABLE label; --", '"""\\', "鳥"]
BIRDS = f"""
@prefix : <{EX}> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Bird a owl:Class ; rdfs:label "bird"@en, "Vogel"@de ; skos:altLabel "fowl"@en ; owl:disjointWith :Machine .
:Machine a owl:Class ; rdfs:label "machine" .
:Wing a owl:Class ; rdfs:label "wing" ; <http://purl.obolibrary.org/obo/BFO_0000050> :Bird .
:Crane rdfs:subClassOf :Bird ; rdfs:label "crane" .
:Hoist rdfs:subClassOf :Machine ; rdfs:label "crane" .
:Vireo a skos:Concept ; skos:prefLabel "vireo"@en ; skos:broader :Bird ; skos:exactMatch <http://other.example/V> .
:Wug a skos:Concept ; skos:prefLabel "wug" ; skos:broader :Vireo .
"""


def fixture(version, folder):
    return blicket.Reasoner.open(shutil.copy(FIXTURES / f"format-{version}.kb", folder / f"format-{version}.kb"))


def garden(folder):
    """Format 3's wug, dax and relation, with an ontology that names the wug, and a fep from a picture's file."""
    reasoner = fixture(3, folder)
    (folder / "birds.ttl").write_text(BIRDS)
    reasoner.import_ontology(folder / "birds.ttl")
    features, encoder = np.cos(np.arange(12, dtype=np.float32))[None], crop_fingerprint(DINOV2_SMALL, coloured=True)
    reasoner.teach("This is a fep.", PictureScene(((1.0, 2.0, 8.0, 9.0),), 0, features, encoder, (b"",), "f3", (9, 9)))
    with reasoner._state.knowledge.transaction(write=True):
        reasoner._state.knowledge.examples.note_file("f3", Path("/pictures/fep.jpg"), 1)
    return reasoner


def add(reasoner, names, links=()):
    """Concepts as they are, which no reader has tidied: `names` by IRI, and (child, parent) IRIs."""
    knowledge = reasoner._state.knowledge
    with knowledge.transaction(write=True):
        event, concepts = knowledge.history.record(Origin.TAUGHT, "a lesson"), {}
        for iri, name in names.items():
            concepts[iri] = knowledge.add_concept(Role.CONCEPT)
            knowledge.add_iri(concepts[iri], iri, event)
            knowledge.add_label(concepts[iri], name, event)
        for child, parent in links:
            knowledge.facts.add(concepts[child], Relation.KIND_OF, concepts[parent], event)


def add_chain(reasoner, length):
    iris = [f"{EX}{number}" for number in range(length)]
    add(reasoner, {iri: f"link {number}" for number, iri in enumerate(iris)}, zip(iris[1:], iris, strict=False))


def run(reasoner, *arguments, **options):
    command = [*map(str, arguments), "--kb", str(reasoner._state.knowledge.database.path)]
    return CliRunner().invoke(app, command, catch_exceptions=False, **options).stdout
