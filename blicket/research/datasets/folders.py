"""A user's own domain: a folder with one subfolder of pictures for each class, and perhaps an ontology."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from blicket.collection.classes import LAYOUT, list_classes
from blicket.errors import BlicketError
from blicket.grammar.vocabulary import Role
from blicket.ontology.facts import Relation
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.importing.interpreting import interpret
from blicket.ontology.importing.storing import store
from blicket.ontology.importing.term_labels import Ranking
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.reading.files import read
from blicket.perception.pictures import read_picture
from blicket.research.datasets.corpus import Corpus, Region


class Domain(NamedTuple):
    corpus: Corpus
    """Each picture is one object."""
    links: list[tuple[str, str]]
    """(kind, hypernym)"""
    synonyms: dict[str, list[str]]
    notes: list[str]
    """Messages about the files and classes that were skipped."""


def read_classes(folder: Path, ontology: Path | None) -> Domain:
    readable = (suffix for suffix, format in Image.registered_extensions().items() if format in Image.OPEN)
    classes, skipped = list_classes(folder, tuple(readable))
    if len(classes) < 2:
        raise BlicketError(f"Training needs two classes or more, and {folder} has {len(classes)}. {LAYOUT}")
    if single := [name for name, files in classes.items() if len(files) < 2]:
        raise BlicketError(
            f'The class "{single[0]}" has one picture, and training needs two. Add one, or teach it later.'
        )
    notes = [entry.reason for entry in skipped if not ontology or Path(entry.path).resolve() != ontology.resolve()]

    knowledge = KnowledgeBase(None)
    with knowledge.transaction(write=True):
        event = knowledge.create("classes", {}, b"")
        concepts = {name: knowledge.intern(name, Role.CONCEPT, event) for name in classes}
        if ontology:
            store(knowledge, interpret(read(ontology), Ranking(None)))
            notes += [f'No single term of the ontology is labelled "{name}".' for name, _ in knowledge.unmatched()]
        lineages = {name: Neighbourhoods(knowledge).lineage(concept) for name, concept in concepts.items()}
        names = {concept: knowledge.name(concept) for concept in sorted(set().union(*lineages.values()))}
        names |= {concept: name for name, concept in concepts.items()}
        links = [
            (name, names[up]) for kind, name in names.items() for up in knowledge.facts.above(kind, Relation.KIND_OF)
        ]
        synonyms = {
            name: [*dict.fromkeys([name, *knowledge.labels_of(concept)])][1:] for concept, name in names.items()
        }
    knowledge.database.close()
    regions = [
        Region(file.path, _whole(file.path), name, frozenset(map(names.__getitem__, lineages[name])))
        for name, files in classes.items()
        for file in files
    ]
    return Domain(Corpus(regions, {"base": [*names.values()]}, {}, {}), links, synonyms, notes)


def _whole(file: Path) -> tuple[float, float, float, float]:
    width, height = read_picture(file).size
    return 0.0, 0.0, float(width), float(height)


Classes = Mapping[str, Sequence[Path]]
LEAST_HALF = 6  # pictures of a class: five examples, and one to ask about


def halves(folder: Path) -> tuple[Classes, Classes]:
    """Each class's development half, and its test half."""
    classes = {name: sorted(file.path for file in files) for name, files in sorted(list_classes(folder)[0].items())}
    needed = 2 * LEAST_HALF
    if len(classes) < 2 or min(map(len, classes.values())) < needed:
        raise BlicketError(f"{folder} needs two classes or more, each a subfolder with at least {needed} pictures.")
    return (
        {name: files[: len(files) // 2] for name, files in classes.items()},
        {name: files[len(files) // 2 :] for name, files in classes.items()},
    )
