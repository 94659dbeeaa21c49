"""Learning every taught word anew, under the same model or another. Callers hold a write transaction."""

import json
import time
import uuid
from collections.abc import Callable, Iterator

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.programs import SCENE, SIGNATURES, steps
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.models.folder import ModelFolder
from blicket.models.model import Model
from blicket.ontology.database import VECTOR
from blicket.ontology.definitions import shortened
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase, Relation
from blicket.reasoning.relearning import as_statement, learn_anew
from blicket.reasoning.teaching import teach
from blicket.upkeep.encoding import Recoder
from blicket.upkeep.reports import Relearning

BUNDLED = "event IN (SELECT id FROM event WHERE origin = 'bundled')"


def relearn_all(knowledge: KnowledgeBase, model: Callable[[], Model]) -> Relearning:
    knowledge.history.record(Origin.RELEARNED, knowledge.model_name())
    knowledge.database.rows("DELETE FROM embedding WHERE origin = 'taught'")
    return Relearning(knowledge.model_name(), _learn_in_order(knowledge, model))


def remodel(
    knowledge: KnowledgeBase, name: str, folder: ModelFolder, recoder: Recoder, vocabulary: Callable[[], Vocabulary]
) -> Relearning:
    """The new model's words take the place of the old one's. Of those, the ones that the user has built on stay."""
    database, was_seen = knowledge.database, {row.concept for row in knowledge.all_embeddings()}
    forgotten = knowledge.history.texts(Origin.FORGOTTEN)
    forgotten -= {*database.column(f"SELECT text FROM label WHERE {BUNDLED}")}
    event = knowledge.history.record(Origin.RELEARNED, name)
    encoded = _encode_anew(knowledge, recoder) if recoder.is_needed_for(knowledge) else 0
    database.rows("DELETE FROM model")
    # By the row's number, other processes tell one model from the next.
    row = time.time_ns() // 1000, name, json.dumps(folder.settings), folder.heads
    database.rows("INSERT INTO model (rowid, name, settings, heads) VALUES (?, ?, ?, ?)", *row)
    was_seen -= _drop_bundled(knowledge, folder, event)
    notes = [*_bundle(knowledge, name, folder, recoder.model, forgotten)]
    words = _learn_in_order(knowledge, lambda: recoder.model)

    if unseen := sorted(f'"{knowledge.name(word)}"' for word in was_seen if not knowledge.embeddings_under(word)):
        notes.append(f"The new model does not know {shortened(unseen, ', ')}. Teach these from pictures.")
    return Relearning(name, words, encoded, (*notes, *_lacking_relations(knowledge, vocabulary())))


def _learn_in_order(knowledge: KnowledgeBase, model: Callable[[], Model]) -> int:
    """That of their lessons, so that each word has the relatives that it would have had then."""
    words = knowledge.database.column("SELECT concept FROM example GROUP BY concept ORDER BY min(id)")
    learn_anew(knowledge, model, words)
    return len(words)


def _encode_anew(knowledge: KnowledgeBase, recoder: Recoder) -> int:
    count = 0
    for table in ("example", "counter_example"):
        crops = knowledge.database.rows(f"SELECT id, crop FROM {table}")
        rows = ((recoder.features(crop).astype(VECTOR).tobytes(), number) for number, crop in crops)
        count += knowledge.database.many(f"UPDATE {table} SET features = ? WHERE id = ?", rows)
    return count


def _drop_bundled(knowledge: KnowledgeBase, folder: ModelFolder, event: int) -> set[int]:
    """Gives the concepts that go. Those that the new model has too keep their IRIs."""
    database = knowledge.database
    database.rows("DELETE FROM embedding")
    database.rows(f"DELETE FROM fact WHERE {BUNDLED}")
    shared = {
        concept
        for concept, text in database.rows(f"SELECT concept, text FROM label WHERE {BUNDLED}")
        if text in folder.words
    }
    used = {knowledge.concept(word) for word, role in _in_definitions(knowledge) if role is not Role.RELATION}
    ends = [f"SELECT {end} FROM {table}" for table in ("fact", "link") for end in ("subject", "object")]
    ends += [f"SELECT concept FROM {table}" for table in ("example", "counter_example", "definition")]
    ends += [f"SELECT concept FROM {table} WHERE NOT {BUNDLED}" for table in ("term", "label")]
    idle = database.column(f"SELECT concept FROM term WHERE {BUNDLED} EXCEPT {' EXCEPT '.join(ends)}")
    gone = set(idle) - shared - used
    database.many("DELETE FROM concept WHERE id = ?", [(concept,) for concept in gone])
    for table in ("term", "label"):
        database.rows(
            f"""UPDATE OR REPLACE {table} SET event = ? WHERE {BUNDLED}
                AND concept NOT IN (SELECT value FROM json_each(?))""",
            *(event, json.dumps([*shared])),
        )
    return gone


def _bundle(
    knowledge: KnowledgeBase, name: str, folder: ModelFolder, model: Model, forgotten: set[str]
) -> Iterator[str]:
    """Add the model's words and facts. Gives what has to be left out, in words."""
    event, concepts = knowledge.history.record(Origin.BUNDLED, name), dict[str, int]()
    attributes = {other for _, relation, other in folder.facts if relation is Relation.VALUE_OF}
    for word in (word for word in folder.words if word not in forgotten):
        role = Role.ATTRIBUTE if word in attributes else Role.CONCEPT
        known = [knowledge.concept(match.name) for match in knowledge.matches(word, inflect=False)]
        known = [*filter(knowledge.is_bundled, known)] or known
        concept = known[0] if known else knowledge.intern(word, role, event)
        if concept in concepts.values() and not knowledge.is_known(word):  # the model tells two spellings apart
            concept = knowledge.intern(word, role, event)
        if (
            known[1:]
            or concept in concepts.values()
            or knowledge.role(concept) is not role
            or knowledge.is_defined(concept)
        ):
            yield f'The model\'s "{word}" is left out, since the name means something else here.'
            continue
        concepts[word] = concept
        if not knowledge.is_bundled(concept):
            knowledge.add_iri(concept, uuid.uuid4().urn, event)
        if word in folder.embeddings:
            knowledge.set_embedding(concept, Origin.BUNDLED, folder.embeddings[word])
    for word, concept in concepts.items():
        free = [synonym for synonym in folder.words[word] if not knowledge.labelled(fold(synonym))]
        bundled = knowledge.database.column(f"SELECT text FROM label WHERE concept = ? AND {BUNDLED}", concept)
        for label in (label for label in (word, *free) if label not in bundled):
            knowledge.add_label(concept, label, event)
    for subject, relation, other in folder.facts:
        if subject in concepts and other in concepts:
            fact = as_statement(knowledge.name(concepts[subject]), relation, knowledge.name(concepts[other]))
            try:
                with knowledge.database.savepoint():
                    teach(knowledge, lambda: model, event, [] if str(fact) in forgotten else [fact], [])
            except BlicketError:
                knowledge.database.refuse_ended()
                yield f"The model's fact that {fact} is left out, since it contradicts what is stated here."


def _in_definitions(knowledge: KnowledgeBase) -> Iterator[tuple[str, Role]]:
    for concept in knowledge.defined():
        for step in steps(knowledge.definition(concept) or SCENE):
            if step.word and (role := SIGNATURES[step.operation].word) in (Role.CONCEPT, Role.ATTRIBUTE, Role.RELATION):
                yield step.word, role


def _lacking_relations(knowledge: KnowledgeBase, words: Vocabulary) -> Iterator[str]:
    for relation in sorted({word for word, role in _in_definitions(knowledge) if role is Role.RELATION}):
        try:
            words.require(relation, Role.RELATION)
        except BlicketError:
            yield f'A definition uses the relation "{relation}", which the new model lacks. Teach it from pictures.'
