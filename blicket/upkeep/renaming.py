"""Giving a word another main name. Callers hold a write transaction."""

from blicket.errors import BlicketError, Conflict
from blicket.grammar.lesson_names import MAX_NAME_CHARACTERS
from blicket.grammar.names import fold
from blicket.grammar.open_phrases import converse
from blicket.grammar.tokens import phrases
from blicket.grammar.vocabulary import Vocabulary
from blicket.ontology import editing
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rules import Sort
from blicket.reasoning.functions import computed_relations
from blicket.upkeep.forgetting import taught_relation
from blicket.upkeep.rule_upkeep import head_named, rename_helper


def rename(knowledge: KnowledgeBase, own_words: Vocabulary, old: str, new: str) -> str:
    """`own_words` has the model's relations too. Gives the new name as it is stored."""
    new = " ".join(new.split())
    if not any(map(str.isalnum, new)) or len(new) > MAX_NAME_CHARACTERS:
        raise BlicketError(f"A name has a letter or a digit, and at most {MAX_NAME_CHARACTERS} characters.")
    if head := head_named(knowledge, old):
        if head.sort is Sort.HELPER:
            return rename_helper(knowledge, head, fold(new))
        if own_words.matches(old, inflect=False) != knowledge.matches(old, inflect=False):
            raise _built_in(old)
        return _rename_relation(knowledge, own_words, head.key, fold(new))
    if relation := taught_relation(knowledge, old):
        return _rename_relation(knowledge, own_words, relation, fold(new))
    if fold(old) in computed_relations(knowledge):
        raise BlicketError(f'"{old}" has the name of its function. Forget it, and rename the function.')
    if not knowledge.matches(old) and (own_words.matches(old) or fold(old) in own_words.learned_relations()):
        raise _built_in(old)

    concept = knowledge.concept(knowledge.require(old))
    if (main := knowledge.labels_of(concept)[0]) == new:
        return new
    key, own = fold(new), knowledge.name(concept)
    others = [word for _, word in own_words.labelled(key)] + own_words.matches(new, inflect=False)
    if any(word.name != own for word in others) or key in knowledge.examples.relations() or head_named(knowledge, new):
        raise _taken(new)
    event = knowledge.history.record(Origin.RENAMED, f'"{main}" to "{new}"')
    editing.set_main_name(knowledge, concept, new, event)
    return new


def _rename_relation(knowledge: KnowledgeBase, own_words: Vocabulary, old: str, new: str) -> str:
    if old in own_words.learned_relations():
        raise _built_in(old)
    if new == old:
        return new
    relations = {*own_words.learned_relations(), *knowledge.examples.relations(), *phrases().prepositions}
    if new in relations or own_words.labelled(new) or head_named(knowledge, new):
        raise _taken(new)
    knowledge.history.record(Origin.RENAMED, f'"{old}" to "{new}"')
    editing.rename_relations(knowledge, {old: new, converse(old): converse(new)})
    return new


def _built_in(relation: str) -> BlicketError:
    return BlicketError(f'"{relation}" is one of the model\'s own relations, so it keeps its name.')


def _taken(name: str) -> Conflict:
    return Conflict(
        f'"{name}" is the name of another word. Choose another, or make the two synonyms. Nothing was changed.'
    )
