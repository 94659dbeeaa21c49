"""Which concept each of a file's terms stands for: the one with its IRI, a word with its label, or a new one."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import count

from blicket.grammar.names import fold, respellings
from blicket.grammar.vocabulary import Role
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.labels import Label
from blicket.ontology.importing.revising import OF_SOURCE, Revision, Row
from blicket.ontology.knowledge import KnowledgeBase

MINTED = "urn:uuid:"


@dataclass
class Places:
    concepts: dict[str, int]
    """For the file's terms, and for their further IRIs."""
    attributes: set[int]
    matched: int = 0
    namesakes: set[str] = field(default_factory=set)
    """The labels that a known word now shares with new concepts."""
    new_concepts: list[Row] = field(default_factory=list)
    new_terms: list[Row] = field(default_factory=list)


def place(knowledge: KnowledgeBase, ontology: Ontology, revision: Revision) -> Places:
    """Nothing is stored yet."""
    database, aliases = knowledge.database, ontology.aliases
    known = dict(database.rows("SELECT iri, concept FROM term"))
    places = Places({}, set(database.column("SELECT id FROM concept WHERE role = ?", Role.ATTRIBUTE.value)))
    found = {iri: known[alias] for iri, others in aliases.items() for alias in others if alias in known} | known
    unknown_iris = ontology.labels.keys() - found.keys()
    taken = {found[iri] for iri in ontology.labels.keys() - unknown_iris}
    words = _free_words(knowledge, ontology, revision, taken)
    matches = _matches(knowledge, ontology, unknown_iris, words, places)
    found |= matches
    places.matched = len(matches)
    taken.update(matches.values(), places.attributes)
    unattached = {text for text, concept in words if concept not in taken}
    places.namesakes = unattached & {
        label.text for iri in unknown_iris - matches.keys() for label in ontology.labels[iri]
    }

    numbers = count(database.column("SELECT coalesce(max(id), 0) + 1 FROM concept")[0])
    plain = Role.CONCEPT.value
    for iri in ontology.labels:
        if not (concept := found.get(iri, 0)):
            concept = next(numbers)
            places.new_concepts.append((concept, Role.ATTRIBUTE.value if iri in ontology.attributes else plain))
            if iri in ontology.attributes:
                places.attributes.add(concept)
        for own in (iri, *aliases.get(iri, ())):
            places.concepts[own] = known.get(own, concept)
            if own not in known:
                places.new_terms.append((own, concept))
    return places


def _free_words(knowledge: KnowledgeBase, ontology: Ontology, revision: Revision, taken: set[int]) -> list[Row]:
    """The labels of the concepts that no imported term will stand for. Such a one may have lost its term just now."""
    left = revision.needed({*revision.own_terms().values()} - taken)
    words = knowledge.database.rows(
        f"""SELECT text, concept FROM label WHERE concept IN (SELECT value FROM json_each(?))
            AND concept NOT IN (SELECT concept FROM term JOIN mention USING (iri) WHERE NOT mention.{OF_SOURCE})""",
        *(json.dumps([*left]), ontology.source),
    )
    return [word for word in words + knowledge.unmatched() if word[1] not in taken]


def _matches(
    knowledge: KnowledgeBase, ontology: Ontology, unknown_iris: Set[str], words: list[Row], places: Places
) -> dict[str, int]:
    """In an export, a word goes before an imported term of the same name, and an attribute matches only its like."""
    exported = unknown_iris & ontology.exported
    minted = {iri for iri in exported if any(own.startswith(MINTED) for own in (iri, *ontology.aliases.get(iri, ())))}
    attributes, properties = unknown_iris & ontology.attributes, set(knowledge.properties())
    matches: dict[str, int] = {}
    for terms, is_attribute in (
        (attributes, True),
        (minted - attributes, False),
        (exported - minted - attributes, False),
        (unknown_iris - exported - attributes, None),
    ):
        taken = {*matches.values()}
        free = [word for word in words if word[1] not in taken and is_attribute in (None, word[1] in places.attributes)]
        matches |= match({iri: ontology.labels[iri] for iri in terms}, free, properties)
    return matches


def match(
    terms: Mapping[str, Sequence[Label]], words: Iterable[tuple[str, int]], properties: Set[int]
) -> dict[str, int]:
    """Terms and (label, concept) words that can only mean each other. Closer spellings are paired first."""
    words = list(words) if terms else []
    indexes = [
        [(text, concept) for text, concept in words],
        [(fold(text), concept) for text, concept in words],
        # Shorts are not the plural of short.
        [(key, concept) for text, concept in words if concept not in properties for key in respellings(fold(text))],
    ]
    keys = {key for index in indexes for key, _ in index}
    terms = {iri: labels for iri, labels in terms.items() if any(label.key in keys for label in labels)}
    matches: dict[str, int] = {}
    for index in indexes:
        taken, spelt = set(matches.values()), defaultdict(set)
        for spelling, concept in index:
            if concept not in taken:
                spelt[spelling].add(concept)
        candidates: dict[str, set[int]] = {}
        claims = defaultdict(set)
        for iri, labels in terms.items():
            if iri not in matches:
                candidates[iri] = set().union(*(spelt[key] for label in labels for key in (label.text, label.key)))
                for concept in candidates[iri]:
                    claims[concept].add(iri)
        matches |= {
            iri: concept for concept, (iri, *rivals) in claims.items() if not rivals and len(candidates[iri]) == 1
        }
    return matches
