"""Whether a knowledge base is sound: SQLite's own checks, and then what Blicket relies on. It needs no torch."""

import io
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from graphlib import CycleError, TopologicalSorter
from itertools import islice

import numpy as np
import safetensors.numpy
from PIL import Image

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.programs import Program, Type, reworded
from blicket.grammar.vocabulary import Role
from blicket.ontology.database import VECTOR, Database
from blicket.ontology.definitions import check_definitions, shortened
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase, Relation

MOST_LISTED = 20  # of each sort
LARGEST_CROP = 1024  # pixels on a side, far above what is stored
COLUMNS = "SELECT name, type, [notnull] FROM pragma_table_info(?)"
TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"

Check = Callable[[KnowledgeBase], Iterator[str]]


def problems(knowledge: KnowledgeBase) -> list[str]:
    """Each as a sentence. A stage takes for granted what those before it check. Callers hold a transaction."""
    stages: list[list[Check]] = [
        [strange_parts],
        [_pages],
        [_tables],
        [_references, _values, _names, _model],
        [_cycles, _definitions, _vectors, _learned, _boxes, _crops],
    ]
    for stage in stages:
        if found := [problem for check in stage for problem in _run(check, knowledge)]:
            return found
    return []


def strange_parts(knowledge: KnowledgeBase) -> Iterator[str]:
    sql = "SELECT type, name FROM sqlite_schema WHERE type NOT IN ('table', 'index') OR rootpage = 0"
    for sort, name in knowledge.database.rows(sql):
        yield f"It has the {sort} {name!r}, which Blicket did not make."


def _run(check: Check, knowledge: KnowledgeBase) -> list[str]:
    try:
        with knowledge.transaction():
            found = [*islice(check(knowledge), MOST_LISTED + 1)]
    except BlicketError as error:
        return [str(error)]
    return found if len(found) <= MOST_LISTED else [*found[:MOST_LISTED], "There are more of this sort."]


def _pages(knowledge: KnowledgeBase) -> Iterator[str]:
    findings = knowledge.database.column("PRAGMA main.integrity_check")
    return (f"SQLite finds damage: {finding}" for finding in findings if finding != "ok")


def _tables(knowledge: KnowledgeBase) -> Iterator[str]:
    """Each has the columns of its format, and each column holds values of its type."""
    database = knowledge.database
    with closing(Database(None)) as blank, blank.transaction(write=True):
        blank.complete_schema(database.version())
        expected = {table: blank.rows(COLUMNS, table) for table in blank.column(TABLES)}
    for table, columns in expected.items():
        if database.rows(COLUMNS, table) != columns:
            yield f"The table {table} is missing, or has other columns than it should."
            continue
        wrong = " OR ".join(f"typeof({name}) != '{kind.lower()}'" for name, kind, _ in columns if kind)
        if count := database.column(f"SELECT count(*) FROM {table} WHERE {wrong}")[0]:
            yield f"The table {table} has values of the wrong type, in {count:,} of its rows."


def _references(knowledge: KnowledgeBase) -> Iterator[str]:
    broken = Counter((table, parent) for table, _, parent, _ in knowledge.database.each("PRAGMA foreign_key_check"))
    for (table, parent), count in broken.items():
        yield f"The table {table} names a missing {parent}, in {count:,} of its rows."


def _values(knowledge: KnowledgeBase) -> Iterator[str]:
    for table, column, allowed in (
        ("concept", "role", {role.value for role in WITH_IRIS}),
        ("fact", "relation", {*Relation}),
        ("event", "origin", {*Origin}),
        ("embedding", "origin", {Origin.BUNDLED, Origin.TAUGHT}),
    ):
        for value in {*knowledge.database.column(f"SELECT DISTINCT {column} FROM {table}")} - allowed:
            yield f"The table {table} has the unknown {column} {value!r}."


def _names(knowledge: KnowledgeBase) -> Iterator[str]:
    for table, lack in (("label", "name"), ("term", "IRI")):
        for concept in knowledge.database.column(f"SELECT id FROM concept EXCEPT SELECT concept FROM {table}"):
            yield f"Concept {concept} has no {lack}."
    for text, key in knowledge.database.each("SELECT text, key FROM label"):
        if key != fold(text):
            yield f'The name "{text}" is filed under "{key}", so it cannot be found.'


def _model(knowledge: KnowledgeBase) -> Iterator[str]:
    if knowledge.database.column("SELECT count(*) FROM model") != [1]:
        yield "It does not have exactly one model."
        return
    try:
        settings = knowledge.settings()
        if "encoder" in settings:  # a file of words alone has no heads
            heads = safetensors.numpy.load(knowledge.heads())
            if lacking := {"features", "learner", "projection.mean"} - {*settings, *heads}:
                yield f"The model lacks its {', '.join(sorted(lacking))}."
    except (ValueError, TypeError, KeyError, RecursionError, safetensors.SafetensorError) as error:
        yield f"The model's settings or heads cannot be read: {error}"


def _cycles(knowledge: KnowledgeBase) -> Iterator[str]:
    parents = defaultdict(list)
    for kind, parent in knowledge.database.each("SELECT subject, object FROM fact WHERE relation = 'kind_of'"):
        parents[kind].append(parent)
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        circle = [f'"{knowledge.name(concept)}"' for concept in reversed(error.args[1])]
        yield f"A word is a kind of itself: {shortened(circle, ' is a kind of ')}."


def _definitions(knowledge: KnowledgeBase) -> Iterator[str]:
    def known(word: str, role: Role) -> str:
        if role in WITH_IRIS and knowledge.with_iri(word) is None:
            raise BlicketError(f"it uses the unknown {word}.")
        return word

    faults = []
    for concept, text in knowledge.database.rows_since(2, "SELECT concept, program FROM definition"):
        try:
            if reworded(Program.parse(text), known).type is not Type.OBJECTS:
                raise BlicketError("it describes no objects.")
        except BlicketError as error:
            faults.append(f'The definition of "{knowledge.name(concept)}" cannot be used: {error}')
    yield from faults
    check_definitions(knowledge, [] if faults else map(knowledge.name, knowledge.defined()))


def _vectors(knowledge: KnowledgeBase) -> Iterator[str]:
    """Features are as wide as the heads take them, and embeddings as wide as most of the others."""
    database, size = knowledge.database, np.dtype(VECTOR).itemsize
    heads = safetensors.numpy.load(knowledge.heads()) if "encoder" in knowledge.settings() else {}
    usual = database.column("SELECT length(vector) FROM embedding GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    lengths = dict.fromkeys(_shown(knowledge), ("features", size * np.size(heads.get("projection.mean", ()))))
    for table, (column, length) in (lengths | {"embedding": ("vector", sum(usual))}).items():
        for number, concept, blob in database.each(f"SELECT id, concept, {column} FROM {table}"):
            if len(blob) != length or not length or length % size:
                yield f"{_row(knowledge, table, number, concept)} has a vector of the wrong size."
            elif not np.isfinite(np.frombuffer(blob, VECTOR)).all():
                yield f"{_row(knowledge, table, number, concept)} has numbers that are not finite."


def _learned(knowledge: KnowledgeBase) -> Iterator[str]:
    shown = {*knowledge.examples.taught()}
    learned = {*knowledge.database.column("SELECT concept FROM embedding WHERE origin = 'taught'")}
    for concept in sorted(shown ^ learned):
        fault = "examples and no embedding" if concept in shown else "a taught embedding and no examples"
        yield f'"{knowledge.name(concept)}" has {fault}. `blicket relearn` mends that.'


def _boxes(knowledge: KnowledgeBase) -> Iterator[str]:
    places = [(table, "box") for table in _shown(knowledge)]
    places += [("pair", "subject"), ("pair", "anchor")] if knowledge.database.version() >= 3 else []
    for table, column in places:
        for number, text in knowledge.database.each(f"SELECT id, {column} FROM {table}"):
            try:
                is_box = (box := np.array(json.loads(text))).shape == (4,) and np.isfinite(box).all()
            except (ValueError, TypeError, RecursionError):
                is_box = False
            if not is_box:
                yield f"Row {number} of the table {table} has a box that is not four numbers."


def _crops(knowledge: KnowledgeBase) -> Iterator[str]:
    """A scene that an application made from its own features may have none."""
    for table in _shown(knowledge):
        for number, concept, crop in knowledge.database.each(
            f"SELECT id, concept, crop FROM {table} WHERE crop != x''"
        ):
            try:
                with Image.open(io.BytesIO(crop), formats=["JPEG"]) as image:
                    if max(image.size) > LARGEST_CROP:
                        raise ValueError
                    image.load()
            except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
                yield f"{_row(knowledge, table, number, concept)} has a crop that cannot be read. Forget it."


def _shown(knowledge: KnowledgeBase) -> list[str]:
    return ["example", "counter_example"] if knowledge.database.version() >= 3 else ["example"]


def _row(knowledge: KnowledgeBase, table: str, number: int, concept: int) -> str:
    return f'{table.replace("_", "-").capitalize()} {number} of "{knowledge.name(concept)}"'
