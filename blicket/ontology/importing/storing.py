"""Storing an interpreted file in the knowledge base, in place of its earlier version."""

import json
from collections import Counter
from collections.abc import Iterator

from blicket.errors import BlicketError, attempt
from blicket.grammar.operations import Type
from blicket.grammar.programs import Program, reworded
from blicket.grammar.vocabulary import Role
from blicket.ontology.conflicts import refuse_cycles, refuse_disjoint_lessons, refuse_links
from blicket.ontology.cycles import cyclic_components
from blicket.ontology.definitions import check_definitions, may_define
from blicket.ontology.hierarchy import MERONYM, Alignment
from blicket.ontology.history import Origin
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.placing import place
from blicket.ontology.importing.report import ImportReport, kept_words, other_versions, overruled_facts, shared_names
from blicket.ontology.importing.revising import COLUMNS, Dropped, Revision, Row, Rows, stated_elsewhere
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase, Relation

KIND_OF, VALUE_OF, SAME_KIND = (relation.value for relation in Relation)
UNFIT_VALUES = "statements of values that do not fit the attributes here"


def store(knowledge: KnowledgeBase, ontology: Ontology) -> ImportReport:
    try:
        return _Import(knowledge, ontology).run()
    except UnicodeEncodeError as error:
        raise BlicketError(f"{error.object[:200]!a} in the file is not Unicode text. Nothing was changed.") from None


class _Import:
    def __init__(self, knowledge: KnowledgeBase, ontology: Ontology) -> None:
        self._knowledge, self._ontology, self._left_out = knowledge, ontology, Counter(ontology.left_out)
        source = ontology.source
        self._revision = Revision(knowledge, source, lambda: knowledge.history.record(Origin.IMPORTED, source))
        self._placement = place(knowledge, ontology, self._revision)
        self._others = {
            table: stated_elsewhere(knowledge.database, table, source) for table in COLUMNS if table != "mention"
        }
        defined = (word for word, _ in self._others["definition"])
        self._synonyms = {word: meant for word in defined if (meant := knowledge.meant(word)) != word}

    def run(self) -> ImportReport:
        ontology, placement, revision, others = self._ontology, self._placement, self._revision, self._others
        facts, links = self._facts(), {*self._links()}
        new = Rows()
        new.tables |= {
            "mention": {(iri, iri in ontology.skos_terms) for iri in placement.concepts},
            "fact": facts | {*self._facts_through_synonyms(facts)},
            "link": links,
            "alignment": {*ontology.alignments, *self._split_aliases()},
            "definition": {*self._definitions()},
        }
        for iri, labels in ontology.labels.items():
            if (earlier := new.labels.setdefault(placement.concepts[iri], labels)) is not labels:
                said = {label[:2] for label in earlier}
                new.labels[placement.concepts[iri]] = earlier + [label for label in labels if label[:2] not in said]
        new.renamed = self._renamed(new)

        dropped = Dropped(set(), set())
        if not self._is_own_export(new):
            dropped = revision.apply(new, placement.new_concepts, placement.new_terms)
        notes = [*ontology.notes, *kept_words(self._knowledge, dropped.kept), *shared_names(placement.shared_labels)]
        if revision.has_changed:
            notes += overruled_facts(self._knowledge, self._break_cycles(new))
            notes += other_versions(self._knowledge, ontology)
            self._refuse_conflicts(new)
        return ImportReport(
            terms=len(ontology.labels),
            new_concepts=len(placement.new_concepts),
            matched_concepts=placement.matched,
            new_links=len(facts - others["fact"] - revision.old.tables["fact"]),
            skipped_links=ontology.anonymous_links + self._left_out[UNFIT_VALUES],
            format=ontology.format,
            changed=revision.has_changed,
            taken=self._counts(facts, links),
            removed_concepts=len(dropped.removed),
            removed_links=len(revision.old.tables["fact"] - new.tables["fact"] - others["fact"]),
            left_out=dict(+self._left_out),
            notes=tuple(notes),
        )

    def _renamed(self, new: Rows) -> set[int]:
        """The model's words to which the user of an exported knowledge base gave other names."""
        if not self._ontology.exported:
            return set()
        sql = """SELECT concept, main.text FROM label AS main JOIN event ON event.id = event WHERE origin = 'bundled'
                 AND main.id = (SELECT min(id) FROM label WHERE concept = main.concept)"""
        named = [(concept, name) for concept, name in self._knowledge.database.rows(sql) if concept in new.labels]
        return {c for c, name in named if (first := new.labels[c][0]).text != name and not first.language}

    def _facts(self) -> set[Row]:
        concepts, attributes, facts = self._placement.concepts, self._placement.attributes, set[Row]()
        for one, relation, other in self._ontology.facts:
            subject, target = concepts[one], concepts[other]
            if relation == KIND_OF and target in attributes and subject not in attributes:
                relation = VALUE_OF
            if relation != KIND_OF and (subject in attributes or (target in attributes) != (relation == VALUE_OF)):
                self._left_out[UNFIT_VALUES] += 1
            elif subject != target:
                facts.add((subject, relation, target))
        return facts

    def _facts_through_synonyms(self, facts: set[Row]) -> Iterator[Row]:
        """A copy of each fact about a synonym, for the word that the synonym stands for."""
        for one, relation, other in facts if self._synonyms else ():
            fact = self._meant(one), relation, self._meant(other)
            if fact[0] != fact[2] and fact not in self._others["fact"]:
                yield fact

    def _links(self) -> Iterator[Row]:
        concepts = self._placement.concepts
        for one, metaconcept, other, holds in self._ontology.links:
            subject, target = self._meant(concepts[one]), self._meant(concepts[other])
            if metaconcept == MERONYM and (subject == target or {subject, target} & self._placement.attributes):
                self._left_out["part-of links of an attribute, or between synonyms"] += 1
            else:
                yield subject, metaconcept, target, holds

    def _split_aliases(self) -> Iterator[Row]:
        """Two IRIs of one exported concept may be two concepts here. They are linked, and not merged."""
        concepts = self._placement.concepts
        for main, aliases in self._ontology.aliases.items():
            split = (alias for alias in aliases if concepts.get(alias) != concepts.get(main))
            yield from ((main, Alignment.EXACT_MATCH.value, alias) for alias in split)

    def _definitions(self) -> Iterator[Row]:
        knowledge, concepts, known = self._knowledge, self._placement.concepts, dict(self._others["definition"])
        for iri, text in self._ontology.definitions.items():
            if (concept := concepts.get(iri)) is None:
                continue
            if isinstance(meaning := attempt(self._with_concept_ids, text), BlicketError):
                self._left_out["definitions that cannot be read, or that use unknown terms"] += 1
            elif concept not in known and may_define(knowledge, concept, meaning):
                known[concept] = str(Program.parse(text))
                yield concept, known[concept]
            elif concept not in known or self._with_concept_ids(known[concept]) != meaning:
                self._left_out["definitions of words that have another meaning here"] += 1

    def _with_concept_ids(self, text: str) -> Program:
        """A definition with concept numbers in place of IRIs, for comparing: one concept may have several IRIs."""
        knowledge, placement = self._knowledge, self._placement

        def number(word: str, role: Role) -> str:
            if role not in WITH_IRIS:
                return word
            concept = placement.concepts.get(word) or knowledge.with_iri(word)
            if concept is None or (concept in placement.attributes) != (role is Role.ATTRIBUTE):
                raise BlicketError(f"{word} is not {role.with_article}.")
            return str(concept)

        if (program := Program.parse(text)).type is not Type.OBJECTS:
            raise BlicketError("A definition describes objects.")
        return reworded(program, number)

    def _meant(self, concept: int) -> int:
        return self._synonyms.get(concept, concept)

    def _is_own_export(self, new: Rows) -> bool:
        """Whether the file is an export that only repeats what is known.

        Storing it would mark taught facts as imported, and `forget` does not delete those.
        """
        if not self._ontology.exported or self._revision.old.labels or self._placement.new_terms:
            return False
        labels = {(concept, label.text) for concept, labels in new.labels.items() for label in labels}
        known = self._knowledge.database.rows("SELECT concept, text FROM label")
        tidied = {(concept, " ".join(text.split())) for concept, text in known}
        return labels <= tidied and all(new.tables[table] <= rows for table, rows in self._others.items())

    def _break_cycles(self, new: Rows) -> list[Row]:
        """Delete and return the model's facts that lie on a cycle, since the user's file takes precedence over them."""
        knowledge, facts = self._knowledge, new.tables["fact"] | self._others["fact"]
        sql = """DELETE FROM fact WHERE subject IN (SELECT value FROM json_each(?1)) AND relation = 'kind_of'
                 AND object IN (SELECT value FROM json_each(?1)) AND (subject, object) NOT IN
                 (SELECT subject, object FROM fact JOIN event ON event.id = event WHERE origin != 'bundled')
                 RETURNING subject, object"""
        components = cyclic_components([(kind, parent) for kind, relation, parent in facts if relation == KIND_OF])
        overruled = [fact for nodes in components for fact in knowledge.database.rows(sql, json.dumps([*nodes]))]
        refuse_cycles(knowledge, set().union(*components))
        return overruled

    def _refuse_conflicts(self, new: Rows) -> None:
        knowledge, links = self._knowledge, new.tables["link"] | self._others["link"]
        parts = [(part, whole) for part, metaconcept, whole, holds in links if metaconcept == MERONYM and holds]
        lacking = {whole for *_, whole, holds in links if not holds}
        refuse_links(knowledge, [*map(min, cyclic_components(parts)), *lacking])
        check_definitions(knowledge, map(knowledge.name, knowledge.defined()) if new.tables["definition"] else ())
        refuse_disjoint_lessons(knowledge)

    def _counts(self, facts: set[Row], links: set[Row]) -> dict[str, int]:
        ontology = self._ontology
        parts = len([holds for _, metaconcept, _, holds in links if metaconcept == MERONYM and holds])
        pairs = {(how == Alignment.DISJOINT, *sorted((one, other))) for one, how, other in ontology.alignments}
        disjoint = len([pair for pair in pairs if pair[0]])
        return {
            "labels": sum(map(len, ontology.labels.values())),
            "links": len(facts),
            "parts": parts,
            "equivalent_pairs": len(pairs) - disjoint,
            "disjoint_pairs": disjoint,
            "other_facts": len(links) - parts,
        }
