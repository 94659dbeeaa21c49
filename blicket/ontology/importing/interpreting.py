"""Interpreting a file's RDF triples as terms, labels and relations. This needs no knowledge base."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from math import comb

from blicket.errors import BlicketError
from blicket.grammar.notation_lessons import metaconcept_name
from blicket.ontology.cycles import back_edges
from blicket.ontology.facts import Relation
from blicket.ontology.hierarchy import MERONYM, Alignment
from blicket.ontology.importing.kinds_and_parts import kinds_and_parts
from blicket.ontology.importing.term_labels import Label, LabelKind, Ranking, StatedLabel, last_part
from blicket.ontology.importing.triple_index import Pair, TripleIndex, between_iris, is_true, text_in
from blicket.ontology.iris import BLICKET, OBO_IN_OWL, OWL, RDFS, SKOS, SKOS_XL
from blicket.ontology.reading.sink import Node, Source

NAMING = [
    (LabelKind.PREFERRED, SKOS.prefLabel),
    (LabelKind.PREFERRED, SKOS_XL.prefLabel),
    (LabelKind.PREFERRED, RDFS.label),
    (LabelKind.ALTERNATIVE, SKOS.altLabel),
    (LabelKind.ALTERNATIVE, SKOS_XL.altLabel),
    (LabelKind.ALTERNATIVE, OBO_IN_OWL.hasExactSynonym),
]
INEXACT_SYNONYMS = [
    OBO_IN_OWL.hasBroadSynonym,
    OBO_IN_OWL.hasNarrowSynonym,
    OBO_IN_OWL.hasRelatedSynonym,
    SKOS.hiddenLabel,
]
LOOSE_MATCHES = [SKOS.closeMatch, SKOS.broadMatch, SKOS.narrowMatch, SKOS.relatedMatch]
TOP_CLASSES = {OWL.Thing, OWL.Nothing, RDFS.Resource}  # they say nothing of a concept
OBSOLETE_CLASS = OBO_IN_OWL.ObsoleteClass
MOST_DISJOINT_PAIRS = 500_000  # from lists, whose pairs grow with the square of their length
NAMED_IN_REPORT = 3


@dataclass
class Ontology:
    """What a file states, with terms given by their IRIs."""

    source: str
    format: str
    labels: dict[str, list[Label]] = field(default_factory=dict)
    """For each term's IRI, the main one first."""
    skos_terms: set[str] = field(default_factory=set)
    facts: list[tuple[str, str, str]] = field(default_factory=list)
    links: list[tuple[str, str, str, bool]] = field(default_factory=list)
    alignments: set[tuple[str, str, str]] = field(default_factory=set)
    # Only a file that Blicket exported has the next five fields.
    exported: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)
    rules: list[str] = field(default_factory=list)
    anonymous_links: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    iri: str | None = None
    """The ontology's own IRI, if the file states one that is not just the file's address."""
    is_tree: bool = False


def interpret(source: Source, ranking: Ranking) -> Ontology:
    return _Interpreter(source, ranking).ontology()


class _Interpreter:
    def __init__(self, source: Source, ranking: Ranking) -> None:
        self._triples, self._ranking = TripleIndex(source.triples), ranking
        self._result = Ontology(source.name, source.format, left_out=Counter(source.left_out), is_tree=source.is_tree)
        self._left_out = self._result.left_out
        self._terms: set[str] = set()

    def ontology(self) -> Ontology:
        triples, result = self._triples, self._result
        result.iri = self._own_iri()
        labels = self._labels()
        found = kinds_and_parts(triples, labels, self._left_out)
        self._terms = found.classes | found.skos_terms
        result.skos_terms, result.anonymous_links = found.skos_terms, found.anonymous_links
        self._read_export()
        self._read_alignments(labels)
        unwanted = self._obsolete(found.kinds) | TOP_CLASSES
        self._terms -= unwanted
        if not (self._terms or result.alignments):
            skipped = [*+self._left_out][:NAMED_IN_REPORT]
            raise BlicketError(
                f"{result.source} names no classes: it has no rdfs:Class, owl:Class, skos:Concept or hierarchy, or "
                "only obsolete ones." + "".join(f"\nLeft out: {reason}." for reason in skipped)
            )
        names = dict(triples.texts(BLICKET.name))
        result.exported = names.keys() & self._terms
        result.labels, language_notes = self._ranking.labels(sorted(self._terms), labels, names)
        result.facts = [fact for fact in result.facts if unwanted.isdisjoint(fact)]
        result.links = [link for link in result.links if unwanted.isdisjoint(link)]
        result.alignments = {alignment for alignment in result.alignments if unwanted.isdisjoint(alignment)}
        kind_of = Relation.KIND_OF.value
        result.facts += [(kind, kind_of, parent) for kind, parent in self._valid_links(found.kinds, "kind")]
        result.links += [(part, MERONYM, whole, True) for part, whole in self._valid_links(found.parts, "part")]
        result.notes += language_notes
        self._report_unused()
        return result

    def _own_iri(self) -> str | None:
        for kind in (OWL.Ontology, SKOS.ConceptScheme):
            if len(named := self._triples.named_instances(kind)) == 1:
                iri = named.pop()
                return None if iri.partition("#")[0] == self._result.source else iri
        return None

    def _labels(self) -> dict[Node, list[StatedLabel]]:
        forms, labels = dict(self._triples.take(SKOS_XL.literalForm)), defaultdict(list)
        for rank, (kind, predicate) in enumerate(NAMING):
            for term, value in self._triples.take(predicate):
                if type(text := value) is tuple or type(text := forms.get(value)) is tuple:
                    labels[term].append((kind, rank, text[0], text[1]))
        return labels

    def _read_export(self) -> None:
        triples, result = self._triples, self._result
        values, same_kinds = triples.links(BLICKET.valueOf), triples.links(BLICKET.sameKindAs)
        result.attributes = triples.named_instances(BLICKET.Attribute) | {attribute for _, attribute in values}
        result.facts += [(value, Relation.VALUE_OF.value, attribute) for value, attribute in values]
        result.facts += [(one, Relation.SAME_KIND.value, other) for one, other in same_kinds]
        result.links += [(part, MERONYM, whole, False) for part, whole in triples.links(BLICKET.notPartOf)]
        fields = [dict(triples.take(BLICKET + name)) for name in ("subject", "metaconcept", "object", "holds")]
        for node in dict.fromkeys(triples.instances(BLICKET.Link)):
            one, name, other, holds = (values.get(node) for values in fields)
            if type(one) is str and type(other) is str and text_in(name) and holds is not None:
                result.links.append((one, metaconcept_name(text_in(name)), other, is_true(text_in(holds))))
            else:
                self._left_out["links that lack a subject, a metaconcept, an object or whether they hold"] += 1
        result.definitions = dict(triples.texts(BLICKET.definition))
        result.rules = [text for _, text in triples.texts(BLICKET.rule)]
        self._terms.update(result.attributes, result.definitions, *(row[:3:2] for row in result.facts + result.links))
        aliases = {alias: main for main, alias in triples.links(BLICKET.alsoKnownAs) if alias not in self._terms}
        for alias, main in sorted(aliases.items()):
            result.aliases.setdefault(main, []).append(alias)

    def _read_alignments(self, labels: dict[Node, list[StatedLabel]]) -> None:
        triples = self._triples
        for alignment, predicate in (
            (Alignment.EQUIVALENT, OWL.equivalentClass),
            (Alignment.EXACT_MATCH, SKOS.exactMatch),
            (Alignment.DISJOINT, OWL.disjointWith),
        ):
            stated = {*triples.take(predicate)}
            pairs = between_iris(stated)
            self._left_out["equivalent or disjoint classes that have no name"] += len(stated) - len(pairs)
            for one, other in pairs + (self._listed_as_disjoint() if alignment is Alignment.DISJOINT else []):
                if one != other and other not in self._result.aliases.get(one, ()):
                    self._result.alignments.add((one, alignment.value, other))
                    # A term of another ontology becomes a concept only when that one is imported.
                    is_local = _namespace(one) == _namespace(other) and alignment is not Alignment.EXACT_MATCH
                    self._terms.update(end for end in (one, other) if is_local or end in labels)

    def _listed_as_disjoint(self) -> list[Pair]:
        triples, pairs = self._triples, list[Pair]()
        groups = {*triples.instances(OWL.AllDisjointClasses)}
        lists = [head for group, head in triples.take(OWL.members) if group in groups]
        for head in lists + [head for _, head in triples.take(OWL.disjointUnionOf)]:
            members = sorted({node for node in triples.members(head) if type(node) is str})
            if len(pairs) + comb(len(members), 2) > MOST_DISJOINT_PAIRS:
                self._left_out[f"lists of disjoint classes, past the limit of {MOST_DISJOINT_PAIRS:,} pairs"] += 1
            else:
                pairs += combinations(members, 2)
        return pairs

    def _obsolete(self, kinds: list[Pair]) -> set[str]:
        obsolete = {iri for iri, value in self._triples.texts(OWL.deprecated) if is_true(value)}
        obsolete |= self._triples.named_instances(OWL.DeprecatedClass, OBO_IN_OWL.ObsoleteClass)
        obsolete |= {kind for kind, parent in kinds if parent == OBSOLETE_CLASS}
        self._left_out["obsolete terms"] += len(obsolete & self._terms)
        return obsolete | {OBSOLETE_CLASS}

    def _valid_links(self, links: list[Pair], noun: str) -> list[Pair]:
        """The links between terms that are in use, without those that close a cycle."""
        terms, valid = self._terms, []
        for link in links:
            if link[0] != link[1] and terms.issuperset(link):
                valid.append(link)
            elif link[0] == link[1] or not TOP_CLASSES.isdisjoint(link):
                self._left_out["links to owl:Thing or from a term to itself, which say nothing"] += 1
            else:
                self._left_out["links of obsolete terms"] += 1
        closing, on_cycles = back_edges(valid)
        if on_cycles == len(valid) and noun == "kind":  # no hierarchy would be left, so storing refuses the file
            return valid
        self._left_out[f"links that would make a term a {noun} of itself"] += len(closing)
        for link in closing[:NAMED_IN_REPORT]:
            one, other = (self._result.labels[iri][0].text for iri in link)
            self._result.notes.append(f'That "{one}" is a {noun} of "{other}" is left out, since it closes a cycle.')
        dropped = set(closing)
        return [link for link in valid if link not in dropped]

    def _report_unused(self) -> None:
        triples = self._triples
        self._left_out["synonyms that are not exact, and so name something else"] += len(
            triples.take(*INEXACT_SYNONYMS)
        )
        self._left_out["matches that are not exact"] += len(triples.take(*LOOSE_MATCHES))
        self._left_out["individuals, which are no classes"] += len(
            triples.named_instances(OWL.NamedIndividual) - self._terms
        )
        if rest := triples.left_over():
            commonest = ", ".join(last_part(predicate) for predicate, _ in rest.most_common(NAMED_IN_REPORT))
            self._left_out[f"statements such as {commonest}, which give no name, kind or part"] += rest.total()


def _namespace(iri: str) -> str:
    return iri[: max(map(iri.rfind, "/#:_"))]
