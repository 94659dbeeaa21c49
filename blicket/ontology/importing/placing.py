"""Matching each of a file's terms to a concept: the one with its IRI, a word with its label, or a new one."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain, count

from blicket.grammar.names import fold, respellings
from blicket.grammar.vocabulary import Role
from blicket.ontology.database import AMONG
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.revising import Revision, Row
from blicket.ontology.importing.term_labels import Label
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.reading.terms import NAME_PREFIX
from blicket.ontology.sources import OF_SOURCE

MINTED_PREFIX = "urn:uuid:"
LABELS_PER_LOOKUP = 50  # reading so many takes as long as looking up the spellings of one name


@dataclass
class Placement:
    concepts: dict[str, int]
    """The concept for each of the file's IRIs, aliases included."""
    attributes: set[int]
    matched: int = 0
    shared_labels: set[str] = field(default_factory=set)
    """The labels that a known word now shares with new concepts."""
    new_concepts: list[Row] = field(default_factory=list)
    new_terms: list[Row] = field(default_factory=list)


def place(knowledge: KnowledgeBase, ontology: Ontology, revision: Revision) -> Placement:
    """Decide on a concept for each term. This stores nothing."""
    database, aliases = knowledge.database, ontology.aliases
    known = _known_terms(knowledge, [*ontology.labels, *chain.from_iterable(aliases.values())])
    placement = Placement({}, set(database.column("SELECT id FROM concept WHERE role = 'attribute'")))
    found = {iri: known[alias] for iri, others in aliases.items() for alias in others if alias in known} | known
    unknown_iris = ontology.labels.keys() - found.keys()
    taken = {found[iri] for iri in ontology.labels.keys() - unknown_iris}
    unknown = {iri: labels for iri, labels in ontology.labels.items() if iri in unknown_iris}
    words = _unmatched_words(knowledge, unknown, revision, taken) if unknown else []
    candidates = _named_like(unknown, words)
    matches = _matches(knowledge, ontology, candidates, words, placement)
    found |= matches
    placement.matched = len(matches)
    taken.update(matches.values(), placement.attributes)
    unattached = {text for text, concept in words if concept not in taken}
    placement.shared_labels = unattached & {
        label.text for iri in candidates - matches.keys() for label in ontology.labels[iri]
    }

    numbers = count(database.column("SELECT coalesce(max(id), 0) + 1 FROM concept")[0])
    plain = Role.CONCEPT.value
    for iri in ontology.labels:
        if not (concept := found.get(iri, 0)):
            concept = next(numbers)
            placement.new_concepts.append((concept, Role.ATTRIBUTE.value if iri in ontology.attributes else plain))
            if iri in ontology.attributes:
                placement.attributes.add(concept)
        for own in (iri, *aliases.get(iri, ())):
            placement.concepts[own] = known.get(own, concept)
            if own not in known:
                placement.new_terms.append((own, concept))
    return placement


def namesakes(knowledge: KnowledgeBase, placement: Placement) -> set[str]:
    """Once they are stored: the labels that new concepts share with another file's, which are not their equivalents.

    Where both IRIs were made from names, the terms are homonyms, which have a note of their own.
    """
    if not placement.new_concepts:
        return set()
    sql = """SELECT DISTINCT new.text, new.concept, old.concept, iri FROM label AS new
             CROSS JOIN label AS old ON old.key = new.key AND old.concept < ?1
             CROSS JOIN term ON term.concept = old.concept CROSS JOIN mention USING (iri) WHERE new.concept >= ?1"""
    first, own = placement.new_concepts[0][0], {*placement.concepts.values()}  # new ones have the highest numbers
    named = {concept for iri, concept in placement.concepts.items() if iri.startswith(NAME_PREFIX)}
    return {
        text
        for text, new, old, iri in knowledge.database.rows(sql, first)
        if old not in own
        and not (new in named and iri.startswith(NAME_PREFIX))
        and old not in knowledge.alignments.with_equivalents([new])
    }


def _known_terms(knowledge: KnowledgeBase, iris: Sequence[str]) -> dict[str, int]:
    """The concepts of these IRIs, and perhaps of others. It goes through whichever are fewer."""
    database = knowledge.database
    if database.column("SELECT coalesce(max(rowid), 0) FROM term")[0] < len(iris):
        return dict(database.rows("SELECT iri, concept FROM term"))
    return dict(database.rows(f"SELECT iri, concept FROM term WHERE iri {AMONG}", json.dumps(iris)))


def _unmatched_words(
    knowledge: KnowledgeBase, terms: Mapping[str, Sequence[Label]], revision: Revision, taken: set[int]
) -> list[Row]:
    """(label, concept) for the words that no imported term stands for, or none will after this revision.

    Those that are spelled like none of the terms may be left out.
    """
    database, left = knowledge.database, revision.needed({*revision.own_terms.values()} - taken)
    sql = f"""SELECT text, concept FROM label WHERE concept {AMONG} AND NOT EXISTS
              (SELECT 1 FROM term CROSS JOIN mention USING (iri)
               WHERE term.concept = label.concept AND NOT mention.{OF_SOURCE})"""
    words, keys = database.rows(sql, json.dumps([*left]), revision.source), None
    if database.column("SELECT coalesce(max(id), 0) FROM label")[0] > LABELS_PER_LOOKUP * len(terms):
        keys = {key for labels in terms.values() for label in labels for key in (label.key, *respellings(label.key))}
    return [word for word in words + knowledge.unmatched(keys) if word[1] not in taken]


def _named_like(terms: Mapping[str, Sequence[Label]], words: Iterable[Row]) -> set[str]:
    """The few terms that have a label like one of the words."""
    keys = {key for text, _ in words for key in (fold(text), *respellings(fold(text)))}
    return {iri for iri, labels in terms.items() for label in labels if label.key in keys}


def _matches(
    knowledge: KnowledgeBase, ontology: Ontology, unknown_iris: Set[str], words: list[Row], placement: Placement
) -> dict[str, int]:
    """Match terms to words by label, in passes.

    An export's own words go before its imported terms of the same name, and its attributes match only attributes.
    """
    exported = unknown_iris & ontology.exported
    minted = {
        iri for iri in exported if any(own.startswith(MINTED_PREFIX) for own in (iri, *ontology.aliases.get(iri, ())))
    }
    attributes, properties = unknown_iris & ontology.attributes, set(knowledge.facts.properties())
    matches: dict[str, int] = {}
    for terms, is_attribute in (
        (attributes, True),
        (minted - attributes, False),
        (exported - minted - attributes, False),
        (unknown_iris - exported - attributes, None),
    ):
        taken = {*matches.values()}
        free = [
            word for word in words if word[1] not in taken and is_attribute in (None, word[1] in placement.attributes)
        ]
        matches |= match({iri: ontology.labels[iri] for iri in terms}, free, properties)
    return matches


def match(
    terms: Mapping[str, Sequence[Label]], words: Iterable[tuple[str, int]], properties: Set[int]
) -> dict[str, int]:
    """The unambiguous one-to-one matches of terms to (label, concept) words. Closer spellings are matched first."""
    words = list(words) if terms else []
    indexes = [
        [(text, concept) for text, concept in words],
        [(fold(text), concept) for text, concept in words],
        # Shorts are not the plural of short.
        [(key, concept) for text, concept in words if concept not in properties for key in respellings(fold(text))],
    ]
    matches: dict[str, int] = {}
    for index in indexes:
        taken, by_spelling = set(matches.values()), defaultdict(set)
        for spelling, concept in index:
            if concept not in taken:
                by_spelling[spelling].add(concept)
        candidates: dict[str, set[int]] = {}
        claimants = defaultdict(set)
        for iri, labels in terms.items():
            if iri not in matches:
                candidates[iri] = set().union(
                    *(by_spelling[key] for label in labels for key in (label.text, label.key))
                )
                for concept in candidates[iri]:
                    claimants[concept].add(iri)
        matches |= {
            iri: concept for concept, (iri, *others) in claimants.items() if not others and len(candidates[iri]) == 1
        }
    return matches
