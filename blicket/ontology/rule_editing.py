"""Dropping stored rules, and finding the rules that a change would leave dangling. Callers hold a transaction."""

from collections.abc import Collection, Sequence

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.rule_syntax import Rule
from blicket.ontology.definitions import shortened
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rule_book import named_rules
from blicket.ontology.rules import Sort, StoredRule, Use, as_typed, head_of, used_by
from blicket.ontology.tombstones import Item, bury


def rule_item(named_rule: Rule) -> Item:
    """By names, since each file mints its own IRIs."""
    return "rule", fold(str(named_rule))


def drop_rules(knowledge: KnowledgeBase, rows: Sequence[StoredRule]) -> None:
    """Record the event first."""
    for rule in named_rules(knowledge, (row.rule for row in rows)):
        bury(knowledge, rule_item(rule))
    knowledge.rules.delete(rows)


def uses_of(knowledge: KnowledgeBase, concept: int) -> set[Use]:
    """Each way in which a stored rule may name the concept."""
    return {Use(sort, f"<{iri}>") for sort in Sort for iri in knowledge.iris(concept)}


def concepts_in_rules(knowledge: KnowledgeBase) -> set[int]:
    iris = {use.iri for rule in knowledge.rules.rules() for use in (head_of(rule), *used_by(rule))}
    return {concept for iri in iris if iri and (concept := knowledge.with_iri(iri))}


def refuse_dangling(knowledge: KnowledgeBase, name: str, uses: Collection[Use]) -> None:
    """Raise if a rule for another head needs the word."""
    users = [rule for rule in knowledge.rules.rules() if head_of(rule) not in uses and {*used_by(rule)} & {*uses}]
    if users := named_rules(knowledge, users):
        heads = [*dict.fromkeys(f'"{head_of(rule).key}"' for rule in users)]
        raise BlicketError(
            f'"{name}" is used by the rules for {shortened(heads, ", ")}. Forget '
            f"{'that word' if len(heads) == 1 else 'those words'} first, or single rules with "
            f"`blicket forget --fact RULES`. Nothing was changed.\n  {as_typed(users[0])}"
        )
