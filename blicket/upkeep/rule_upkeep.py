"""Forgetting and renaming what only rules define. Callers hold a write transaction."""

from collections.abc import Iterable, Sequence

from blicket.errors import BlicketError, Conflict, attempt
from blicket.grammar.names import fold
from blicket.grammar.open_phrases import converse
from blicket.grammar.rule_syntax import Atom, Rule
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.ontology.definitions import refuse_forgetting
from blicket.ontology.history import NOT_IMPORTED, Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rule_book import check_rules, named_rules
from blicket.ontology.rule_editing import drop_rules, refuse_dangling
from blicket.ontology.rules import OBJECT, Sort, StoredRule, Use, as_typed, head_of, untagged, with_text


def head_named(knowledge: KnowledgeBase, name: str) -> Use | None:
    """The relation or helper of this name that is a head. It goes before a concept that no rule derives."""
    if any(knowledge.concept(word.name) in knowledge.ruled() for word in knowledge.matches(name, inflect=False)):
        return None
    heads = (head for head in map(head_of, knowledge.rules.rules()) if head.sort is not Sort.CONCEPT)
    return next((head for head in heads if fold(head.key) == fold(name)), None)


def forget_head(knowledge: KnowledgeBase, own_words: Vocabulary, head: Use) -> None:
    """Drop the rules of a relation or a helper."""
    rows = [row for row in knowledge.rules.stored(NOT_IMPORTED) if head_of(row.rule) == head]
    if not rows:
        raise _imported(f'The rules for "{head.key}" were')
    knowledge.history.record(Origin.FORGOTTEN, head.key)
    _drop(knowledge, own_words, rows)


def forget_rules(knowledge: KnowledgeBase, own_words: Vocabulary, rules: Sequence[Rule]) -> list[str]:
    """Drop single rules, which are written as they are listed. Gives them in words."""
    own, stored = {*knowledge.rules.stored(NOT_IMPORTED)}, dict[Rule, list[StoredRule]]()
    rows = knowledge.rules.stored()
    for row, rule in zip(rows, named_rules(knowledge, (row.rule for row in rows)), strict=True):
        stored.setdefault(_folded(untagged(rule)), []).append(row)
    dropped = []
    for rule in rules:
        if not (found := stored.get(_folded(rule))):
            raise rule.refusal("No such rule is stored. `blicket rules` lists them. Nothing was changed.")
        if not own.issuperset(found):
            raise _imported(f"The rule `{rule}` was")
        dropped += found
    texts = [*dict.fromkeys(str(as_typed(rule)) for rule in named_rules(knowledge, (row.rule for row in dropped)))]
    knowledge.history.record(Origin.FORGOTTEN, "\n".join(texts))
    _drop(knowledge, own_words, dropped)
    return [text.removesuffix(".") for text in texts]


def refuse_lost_relations(knowledge: KnowledgeBase, own_words: Vocabulary, heads: Iterable[Use]) -> None:
    """After rules were dropped: raise if one of these is no word any more, and is still used."""
    left = {*map(head_of, knowledge.rules.rules())}
    for head in (head for head in dict.fromkeys(heads) if head not in left):
        if head.sort is Sort.HELPER:
            refuse_dangling(knowledge, head.key, [head])
        elif head.sort is Sort.RELATION and not _is_relation(knowledge, own_words, head.key):
            refuse_forgetting_relation(knowledge, head.key)


def refuse_forgetting_relation(knowledge: KnowledgeBase, relation: str) -> None:
    for name in (relation, converse(relation)):
        refuse_forgetting(knowledge, name)
    refuse_dangling(knowledge, relation, [Use(Sort.RELATION, name) for name in (relation, converse(relation))])


def rename_helper(knowledge: KnowledgeBase, helper: Use, new: str) -> str:
    if new != helper.key:
        if new == OBJECT.key or head_named(knowledge, new):
            raise Conflict(f'"{new}" is the name of another head. Choose another. Nothing was changed.')
        knowledge.history.record(Origin.RENAMED, f'"{helper.key}" to "{new}"')
        knowledge.rules.reword(lambda use: Use(Sort.HELPER, new) if use == helper else use)
    return new


def _drop(knowledge: KnowledgeBase, own_words: Vocabulary, rows: Sequence[StoredRule]) -> None:
    drop_rules(knowledge, rows)
    refuse_lost_relations(knowledge, own_words, (head_of(row.rule) for row in rows))
    check_rules(knowledge)


def _is_relation(knowledge: KnowledgeBase, own_words: Vocabulary, name: str) -> bool:
    return name in knowledge.examples.relations() or isinstance(attempt(own_words.require, name, Role.RELATION), str)


def _folded(rule: Rule) -> Rule:
    def predicate(atom: Atom) -> str:
        return fold(atom.predicate)

    return with_text(rule, predicate, fold)


def _imported(what: str) -> BlicketError:
    return BlicketError(
        f"{what} imported. Change that file and import it again, or drop the whole import with "
        "`blicket forget --import FILE`. Nothing was changed."
    )
