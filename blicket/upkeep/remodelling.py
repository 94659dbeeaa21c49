"""Learning every taught word anew, under the same model or another. Callers hold a write transaction."""

import uuid
from collections.abc import Callable, Container, Iterable, Iterator

from blicket.errors import BlicketError, Conflict
from blicket.grammar.names import fold, respellings
from blicket.grammar.programs import SCENE, steps
from blicket.grammar.statements import Statement, Synonym
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.models.folder import ModelFolder
from blicket.models.model import Model
from blicket.ontology import editing
from blicket.ontology.definitions import may_define, shortened
from blicket.ontology.descriptions import is_judged_by_appearance
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rule_editing import concepts_in_rules
from blicket.ontology.rules import Sort, used_by
from blicket.ontology.synonyms import move_pretrained
from blicket.reasoning import functions
from blicket.reasoning.lesson_storing import as_statement, teach
from blicket.reasoning.relearning import relearn
from blicket.upkeep.outcomes import Relearning
from blicket.upkeep.recoding import Recoder


def relearn_all(knowledge: KnowledgeBase, model: Callable[[], Model]) -> Relearning:
    knowledge.history.record(Origin.RELEARNED, knowledge.model.name())
    editing.delete_embeddings(knowledge, Origin.TAUGHT)
    return Relearning(knowledge.model.name(), _learn_in_order(knowledge, model))


def remodel(
    knowledge: KnowledgeBase, name: str, folder: ModelFolder, recoder: Recoder, vocabulary: Callable[[], Vocabulary]
) -> Relearning:
    """The new model's words take the place of the old one's. Of those, the ones that the user has built on stay."""
    was_seen = {row.concept for row in knowledge.embeddings.all()}
    forgotten = knowledge.history.texts(Origin.FORGOTTEN) - {text for _, text in knowledge.bundled_labels()}
    event = knowledge.history.record(Origin.RELEARNED, name)
    encoded = knowledge.examples.encode_anew(recoder.features) if recoder.is_needed_for(knowledge) else 0
    relations = {key: value for key, value in knowledge.model.settings().items() if key == functions.RELATIONS}
    for relation in {*relations.get(functions.RELATIONS, ())} & {*recoder.model.relations}:
        raise Conflict(f'The new model has a relation "{relation}" of its own. Forget the function\'s word first.')
    old_nouns = knowledge.model.settings().get("nouns", {})
    knowledge.model.replace(name, folder.settings | relations, folder.heads)
    needed = {knowledge.concept(word) for word, role in _in_definitions(knowledge) if role is not Role.RELATION}
    old_words = {concept for concept, _ in knowledge.bundled_labels()}
    deleted = editing.delete_bundled(
        knowledge, folder.words, needed | {*knowledge.functions()} | concepts_in_rules(knowledge), event
    )
    was_seen, kept = was_seen - deleted, sorted(old_words - deleted)
    notes = [*_install(knowledge, name, folder, recoder.model, forgotten)]
    notes += _join_successors(knowledge, kept, folder, recoder.model, event)
    notes += _new_senses(knowledge, old_nouns, folder)
    words = _learn_in_order(knowledge, lambda: recoder.model)

    lost = (word for word in was_seen if not knowledge.embeddings.under(knowledge.meant(word)))
    if unseen := sorted(f'"{knowledge.name(word)}"' for word in lost):
        notes.append(f"The new model does not know {shortened(unseen, ', ')}. Teach these from pictures.")
    return Relearning(name, words, encoded, (*notes, *_lacking_relations(knowledge, vocabulary())))


def _learn_in_order(knowledge: KnowledgeBase, model: Callable[[], Model]) -> int:
    """In the order of their lessons, so that each word has the relatives that it would have had then."""
    words = knowledge.examples.taught_in_order()
    relearn(knowledge, model, words)
    return len(words)


def _install(
    knowledge: KnowledgeBase, name: str, folder: ModelFolder, model: Model, forgotten: set[str]
) -> Iterator[str]:
    """Add the model's words and facts. Gives what has to be left out, in words."""
    event, concepts = knowledge.history.record(Origin.BUNDLED, name), dict[str, int]()
    computed = {*knowledge.functions(), *(word for word in knowledge.ruled() if not knowledge.is_bundled(word))}
    for word in (word for word in folder.words if word not in forgotten):
        role = folder.role(word)
        known = [knowledge.concept(match.name) for match in knowledge.matches(word, inflect=False)]
        known = [*filter(knowledge.is_bundled, known)] or known
        concept = known[0] if known else knowledge.intern(word, role, event)
        if concept in concepts.values() and not knowledge.is_known(word):  # the model tells two spellings apart
            concept = knowledge.intern(word, role, event)
        if (
            known[1:]
            or concept in concepts.values()
            or knowledge.role(concept) is not role
            or _is_defined_otherwise(knowledge, concept)
            or concept in computed
        ):
            yield f'The model\'s "{word}" is left out, since the name means something else here.'
            continue
        concepts[word] = concept
        if not knowledge.is_bundled(concept):
            knowledge.add_iri(concept, uuid.uuid4().urn, event)
    folder.add_words(knowledge, concepts, event)
    for concept in knowledge.defined():
        move_pretrained(knowledge, concept)
    for subject, relation, other in folder.facts:
        if subject in concepts and other in concepts:
            fact = as_statement(knowledge.name(concepts[subject]), relation, knowledge.name(concepts[other]))
            if str(fact) not in forgotten and not _try_to_state(knowledge, model, event, fact):
                yield f"The model's fact that {fact} is left out, since it contradicts what is stated here."


def _is_defined_otherwise(knowledge: KnowledgeBase, concept: int) -> bool:
    """The model's word is kept if the user only described it or made it a synonym, or if the name goes by looks."""
    if not (definition := knowledge.definition(concept)):
        return False
    is_synonym = knowledge.meant(concept) != concept
    was_described = knowledge.is_bundled(concept) and (is_synonym or may_define(knowledge, concept, definition))
    return not (was_described or is_judged_by_appearance(knowledge, concept))


def _join_successors(
    knowledge: KnowledgeBase, kept: Iterable[int], folder: ModelFolder, model: Model, event: int
) -> Iterator[str]:
    """An old word that stayed would hide the new one that its name stands for, as "people" would hide "person"."""
    words = {fold(label): word for word, synonyms in folder.words.items() for label in (*synonyms, word)}
    for concept in kept:
        if knowledge.is_bundled(concept) or knowledge.role(concept) is not Role.CONCEPT:
            continue
        key = fold(name := knowledge.name(concept))
        new = next(filter(None, map(words.get, (key, *respellings(key)))), None)
        is_installed = new and knowledge.is_known(new) and knowledge.is_bundled(knowledge.concept(new))
        if new and is_installed and _try_to_state(knowledge, model, event, Synonym(name, new)):
            yield f'"{name}" is now another name for "{new}".'


def _new_senses(knowledge: KnowledgeBase, old_nouns: Container[str], folder: ModelFolder) -> Iterator[str]:
    """The old model had one word for both senses, so its examples may be of either."""
    for word, noun in folder.settings.get("nouns", {}).items():
        if word not in old_nouns and knowledge.is_known(word) and knowledge.examples.features(knowledge.concept(word)):
            yield f'The examples of "{word}" stay with the adjective. As a noun it now means "{noun}".'


def _try_to_state(knowledge: KnowledgeBase, model: Model, event: int, statement: Statement) -> bool:
    """False, with nothing changed, if it contradicts what is stated."""
    try:
        with knowledge.database.savepoint():
            teach(knowledge, lambda: model, event, [statement], [])
    except BlicketError:
        knowledge.database.refuse_ended()
        return False
    return True


def _in_definitions(knowledge: KnowledgeBase) -> Iterator[tuple[str, Role]]:
    for concept in knowledge.defined():
        for step in steps(knowledge.definition(concept) or SCENE):
            if step.word and (role := step.traits.word) in (Role.CONCEPT, Role.ATTRIBUTE, Role.RELATION):
                yield step.word, role


def _lacking_relations(knowledge: KnowledgeBase, words: Vocabulary) -> Iterator[str]:
    users = {use.key: "rule" for rule in knowledge.rules.rules() for use in used_by(rule) if use.sort is Sort.RELATION}
    users |= {word: "definition" for word, role in _in_definitions(knowledge) if role is Role.RELATION}
    for relation, user in sorted(users.items()):
        try:
            words.require(relation, Role.RELATION)
        except BlicketError:
            yield f'A {user} uses the relation "{relation}", which the new model lacks. Teach it from pictures.'
