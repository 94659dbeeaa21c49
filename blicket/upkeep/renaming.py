"""Giving a word another main name. Callers hold a write transaction."""

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.naming import MAX_NAME_CHARACTERS
from blicket.grammar.phrases import phrases
from blicket.grammar.programs import Program, reworded
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.relations import converse
from blicket.upkeep.forgetting import taught_relation


def rename(knowledge: KnowledgeBase, own_words: Vocabulary, old: str, new: str) -> str:
    """`own_words` has the model's relations too. Gives the new name as it is stored."""
    new = " ".join(new.split())
    if not any(map(str.isalnum, new)) or len(new) > MAX_NAME_CHARACTERS:
        raise BlicketError(f"A name has a letter or a digit, and at most {MAX_NAME_CHARACTERS} characters.")
    if relation := taught_relation(knowledge, old):
        return _rename_relation(knowledge, own_words, relation, fold(new))
    if not knowledge.matches(old) and (own_words.matches(old) or fold(old) in own_words.learned_relations()):
        raise _built_in(old)

    database, concept = knowledge.database, knowledge.concept(knowledge.require(old))
    if (main := knowledge.labels_of(concept)[0]) == new:
        return new
    key, own = fold(new), knowledge.name(concept)
    others = [word for _, word in own_words.labelled(key)] + own_words.matches(new, inflect=False)
    if any(word.name != own for word in others) or key in knowledge.examples.relations():
        raise _taken(new)
    event = knowledge.history.record(Origin.RENAMED, f'"{main}" to "{new}"')
    # The model finds its own words by their names, and the next import would bring a file's name back.
    database.rows(
        """DELETE FROM label WHERE concept = ? AND text IN (?, ?)
           AND event IN (SELECT id FROM event WHERE origin NOT IN ('bundled', 'imported'))""",
        *(concept, main, new),
    )
    first = "(SELECT min(coalesce(min(id), 0), 0) - 1 FROM label)"
    database.rows(f"INSERT INTO label VALUES ({first}, ?, ?, '', ?, ?)", concept, new, key, event)
    return new


def _rename_relation(knowledge: KnowledgeBase, own_words: Vocabulary, old: str, new: str) -> str:
    if old in own_words.learned_relations():
        raise _built_in(old)
    if new == old:
        return new
    relations = {*own_words.learned_relations(), *knowledge.examples.relations(), *phrases().prepositions}
    if new in relations or own_words.labelled(new):
        raise _taken(new)
    knowledge.history.record(Origin.RENAMED, f'"{old}" to "{new}"')
    database, names = knowledge.database, {old: new, converse(old): converse(new)}
    database.rows("UPDATE pair SET relation = ? WHERE relation = ?", new, old)
    for concept, text in database.rows("SELECT concept, program FROM definition"):
        program = reworded(
            Program.parse(text), lambda word, role: names.get(word, word) if role is Role.RELATION else word
        )
        database.rows("UPDATE definition SET program = ?1 WHERE concept = ?2 AND program != ?1", str(program), concept)
    return new


def _built_in(relation: str) -> BlicketError:
    return BlicketError(f'"{relation}" is one of the model\'s own relations, so it keeps its name.')


def _taken(name: str) -> BlicketError:
    return BlicketError(
        f'"{name}" is the name of another word. Choose another, or make the two synonyms. Nothing was changed.'
    )
