"""Whether a knowledge base is sound: SQLite's own checks, and then what Blicket relies on. It needs no torch."""

import io
import json
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import safetensors.numpy
from PIL import Image

from blicket.errors import BlicketError, attempt
from blicket.grammar.operations import Type
from blicket.grammar.programs import Program, reworded
from blicket.grammar.vocabulary import Role
from blicket.models.parts import has_own_encoder
from blicket.ontology import integrity
from blicket.ontology.cycles import find_cycle
from blicket.ontology.database_errors import ALTERED
from blicket.ontology.definitions import check_definitions, shortened
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase
from blicket.ontology.rule_book import RuleBook
from blicket.ontology.rules import parse_stored
from blicket.ontology.vectors import is_intact, vector_size, vectors

MOST_LISTED = 20  # of each sort
LARGEST_CROP = 1024  # pixels on a side, far above what is stored

Check = Callable[[KnowledgeBase], Iterator[str]]


def problems(knowledge: KnowledgeBase) -> list[str]:
    """Each as a sentence. A stage takes for granted what those before it check. Callers hold a transaction."""
    stages: list[list[Check]] = [
        [integrity.foreign_objects],
        [integrity.damaged_pages],
        [integrity.wrong_columns],
        [integrity.broken_references, integrity.unknown_values, integrity.missing_names, _model, _rule_texts],
        [_cycles, _definitions, _vectors, _learned, _boxes, _crops],
        [_rules],
    ]
    altered = [ALTERED] if knowledge.database.is_altered else []
    for stage in stages:
        if found := [problem for check in stage for problem in _run(check, knowledge)]:
            return altered + found
    return altered


def _run(check: Check, knowledge: KnowledgeBase) -> list[str]:
    try:
        with knowledge.transaction():
            found = [*islice(check(knowledge), MOST_LISTED + 1)]
    except BlicketError as error:
        return [str(error)]
    return found if len(found) <= MOST_LISTED else [*found[:MOST_LISTED], "There are more of this sort."]


def _model(knowledge: KnowledgeBase) -> Iterator[str]:
    if integrity.count_models(knowledge) != 1:
        yield "It does not have exactly one model."
        return
    try:
        parts = {*knowledge.model.settings(), *safetensors.numpy.load(knowledge.model.heads())}
        needed = {"features", "learner"} | (
            set() if has_own_encoder(knowledge.model.settings()) else {"projection.mean"}
        )
        if lacking := needed - parts:
            yield f"The model lacks its {', '.join(sorted(lacking))}."
    except (ValueError, TypeError, KeyError, RecursionError, safetensors.SafetensorError) as error:
        yield f"The model's settings or heads cannot be read: {error}"


def _cycles(knowledge: KnowledgeBase) -> Iterator[str]:
    if cycle := find_cycle(knowledge.hierarchy.all_links()):
        names = [f'"{knowledge.name(kind)}"' for kind, _ in [*cycle, cycle[0]]]
        yield f"A word is a kind of itself: {shortened(names, ' is a kind of ')}."


def _definitions(knowledge: KnowledgeBase) -> Iterator[str]:
    def known(word: str, role: Role) -> str:
        if role in WITH_IRIS and knowledge.with_iri(word) is None:
            raise BlicketError(f"it uses the unknown {word}.")
        return word

    faults = []
    for concept, text in knowledge.stored_definitions():
        try:
            if reworded(Program.parse(text), known).type is not Type.OBJECTS:
                raise BlicketError("it describes no objects.")
        except BlicketError as error:
            faults.append(f'The definition of "{knowledge.name(concept)}" cannot be used: {error}')
    yield from faults
    check_definitions(knowledge, [] if faults else map(knowledge.name, knowledge.defined()))


def _rule_texts(knowledge: KnowledgeBase) -> Iterator[str]:
    for row in knowledge.rules.stored():
        if isinstance(error := attempt(parse_stored, row.text), BlicketError):
            yield f"The rule {row.text[:200]!r} cannot be read: {error}"


def _rules(knowledge: KnowledgeBase) -> Iterator[str]:
    if isinstance(error := attempt(RuleBook(knowledge).check), BlicketError):
        yield f"The rules cannot be used: {error}"


def _vectors(knowledge: KnowledgeBase) -> Iterator[str]:
    """Features are as wide as the heads take them, and embeddings as wide as most of the others."""
    if has_own_encoder(knowledge.model.settings()):
        feature_size = knowledge.examples.feature_count()
    else:
        feature_size = safetensors.numpy.load(knowledge.model.heads())["projection.mean"].size
    embedding_size = integrity.usual_embedding_size(knowledge)
    for table, number, concept, blob in integrity.stored_vectors(knowledge):
        size = embedding_size if table == "embedding" else feature_size
        if not is_intact(blob):
            cure = "`blicket relearn --model NAME` mends that" if table == "embedding" else "Forget it"
            yield f"{_row(knowledge, table, number, concept)} has a vector that fails its checksum. {cure}."
        elif vector_size(len(blob)) != size or not size:
            yield f"{_row(knowledge, table, number, concept)} has a vector of the wrong size."
        elif not np.isfinite(vectors([blob])[0]).all():
            yield f"{_row(knowledge, table, number, concept)} has numbers that are not finite."


def _learned(knowledge: KnowledgeBase) -> Iterator[str]:
    shown = {*knowledge.examples.taught()}
    learned = {*knowledge.embeddings.learned()}
    for concept in sorted(shown ^ learned):
        fault = "examples and no embedding" if concept in shown else "a taught embedding and no examples"
        yield f'"{knowledge.name(concept)}" has {fault}. `blicket relearn` mends that.'


def _boxes(knowledge: KnowledgeBase) -> Iterator[str]:
    for table, number, text in integrity.stored_boxes(knowledge):
        try:
            is_box = (box := np.array(json.loads(text))).shape == (4,) and np.isfinite(box).all()
        except (ValueError, TypeError, RecursionError):
            is_box = False
        if not is_box:
            yield f"Row {number} of the table {table} has a box that is not four numbers."


def _crops(knowledge: KnowledgeBase) -> Iterator[str]:
    for table, number, concept, crop in integrity.stored_crops(knowledge):
        if not crop:  # an application made the scene from its own features
            continue
        try:
            with Image.open(io.BytesIO(crop), formats=["JPEG"]) as image:
                if max(image.size) > LARGEST_CROP:
                    raise ValueError
                image.load()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            yield f"{_row(knowledge, table, number, concept)} has a crop that cannot be read. Forget it."


def _row(knowledge: KnowledgeBase, table: str, number: int, concept: int) -> str:
    return f'{table.replace("_", "-").capitalize()} {number} of "{knowledge.name(concept)}"'
