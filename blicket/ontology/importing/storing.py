"""Storing an interpreted file in the knowledge base, in place of its earlier version."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence

from blicket.common.lazy import lazy_imports
from blicket.common.saving import digest_of, path_of_uri
from blicket.errors import BlicketError, attempt
from blicket.grammar.operations import Type
from blicket.grammar.programs import Program, reworded
from blicket.grammar.rule_syntax import MAX_RULES, Rule
from blicket.grammar.vocabulary import Role
from blicket.ontology import conflicts
from blicket.ontology.cycles import closing_edges, cyclic_components
from blicket.ontology.database import AMONG
from blicket.ontology.definitions import check_definitions, may_define
from blicket.ontology.facts import Relation
from blicket.ontology.hierarchy import MERONYM, Alignment
from blicket.ontology.history import BY_MODEL, Origin
from blicket.ontology.importing import report
from blicket.ontology.importing.homonyms import homonym_iris
from blicket.ontology.importing.identifying import Identity, identify
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.placing import namesakes, place
from blicket.ontology.importing.report import ImportReport
from blicket.ontology.importing.revising import Dropped, Revision, Row, Rows
from blicket.ontology.importing.table_ids import TableIds, rows_of, tables_in, with_iris
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase
from blicket.ontology.reading.loading import TABLES
from blicket.ontology.rule_book import check_rules
from blicket.ontology.rules import Use, head_of, parse_stored, with_words
from blicket.ontology.sources import File, Source

with lazy_imports(__name__):
    from blicket.ontology.views import exporting

KIND_OF, VALUE_OF = Relation.KIND_OF.value, Relation.VALUE_OF.value
UNFIT_VALUES = "statements of values that do not fit the attributes here"
PARTS_IN_CYCLES = "part-of links that, through a kind, would make a term a part of itself"


def store(
    knowledge: KnowledgeBase, ontology: Ontology, replaces: str | os.PathLike[str] | None = None, separate: bool = False
) -> ImportReport:
    try:
        identity = identify(knowledge, ontology, replaces, separate)
        ontology = with_iris(ontology, _table_iris(knowledge, ontology, identity))
        revised = [each.source for each in identity.revised]
        homonyms = homonym_iris(knowledge, ontology, revised[0].number if revised else None)
        notes = [
            *report.replaced_files(revised, ontology.source),
            *report.homonyms({ontology.labels[iri][0].text for iri in homonyms}),
        ]
        ontology = with_iris(ontology, homonyms)
        file = File(knowledge.sources.relative_path(ontology.source), digest_of(path_of_uri(ontology.source)))
        if identity.original:
            notes.append(report.copied_file(identity.original.source))
        # An export that only repeats what is known would mark taught facts as imported, and `forget` keeps those.
        importing = _Import(knowledge, ontology, revised, file, notes)
        outcome = importing.run(only_if_news=bool(ontology.exported))
        is_unnoted = ontology.exported and not knowledge.sources.ever_at(ontology.source)
        if is_unnoted and file.digest != exporting.export_digest(knowledge, ontology.format):
            importing.revision.event()  # it may hold the user's comments, which no later export must replace
        return outcome
    except UnicodeEncodeError as error:
        raise BlicketError(f"{error.object[:200]!a} in the file is not Unicode text. Nothing was changed.") from None


def store_if_news(knowledge: KnowledgeBase, ontology: Ontology, revised: Source | None) -> bool:
    """Store another knowledge base's import, unless all of it is known."""
    return _Import(knowledge, ontology, [revised] if revised else [], File(), []).run(only_if_news=True).changed


def _table_iris(knowledge: KnowledgeBase, ontology: Ontology, identity: Identity) -> dict[str, str]:
    """A table or an export brings its own rows. Any other file that names a row means the one that is known."""
    earlier = next(iter(identity.revised), identity.original)
    if ontology.format not in TABLES and not ontology.exported:
        return {}
    if ontology.exported or earlier is None:
        ids = TableIds(knowledge)
    else:  # an id stands for the same thing only in a table that is still much the same
        is_revision = earlier in identity.revised and earlier.may_be_revision()
        ids = TableIds(knowledge, earlier.old.ontology, earlier.source.number if is_revision else None)
    iris, taken = dict[str, str](), set[str]()
    for namespace, rows in tables_in(rows_of(ontology)).items():
        iris |= (found := ids.iris(namespace, rows, taken))
        taken.update(found.values())
    return iris


class _Import:
    def __init__(
        self, knowledge: KnowledgeBase, ontology: Ontology, revised: Sequence[Source], file: File, notes: list[str]
    ) -> None:
        self._knowledge, self._ontology, self._left_out = knowledge, ontology, Counter(ontology.left_out)
        self._notes, source = [*ontology.notes, *notes], revised[0].number if revised else None

        def record() -> int:
            event = knowledge.history.record(Origin.IMPORTED, ontology.source)
            knowledge.sources.add(event, source, ontology.iri or "", file, ontology.is_tree)
            return event

        self.revision = Revision(knowledge, source, record)
        if revised[1:] or (revised and revised[0].uri != ontology.source):  # a change, even with nothing revised
            self.revision.event()
        for other in revised[1:]:
            knowledge.sources.join(revised[0].number, other.number)
        self._placement = place(knowledge, ontology, self.revision)
        self._new_concepts = {concept for concept, _ in self._placement.new_concepts}
        self._other_definitions = self.revision.definitions_elsewhere()
        self._synonyms = {word: meant for word in self._other_definitions if (meant := knowledge.meant(word)) != word}

    def run(self, only_if_news: bool) -> ImportReport:
        knowledge, ontology, placement, revision = self._knowledge, self._ontology, self._placement, self.revision
        facts = self._facts()
        links = self._without_cycles({*self._links()}, facts)
        new, old_facts = Rows(), revision.old.tables["fact"]
        new.tables |= {
            "mention": {(iri, iri in ontology.skos_terms) for iri in placement.concepts},
            "fact": facts | {*self._facts_through_synonyms(facts)},
            "link": links,
            "alignment": {*ontology.alignments, *self._split_aliases()},
            "definition": {*self._definitions()},
            "rule": {*self._rules()},
        }
        for iri, labels in ontology.labels.items():
            if (earlier := new.labels.setdefault(placement.concepts[iri], labels)) is not labels:
                said = {label[:2] for label in earlier}
                new.labels[placement.concepts[iri]] = earlier + [label for label in labels if label[:2] not in said]
        new.renamed = self._renamed(new)
        new_links, removed_links = self._count_own(facts - old_facts), self._count_own(old_facts - new.tables["fact"])

        dropped = Dropped(set(), set())
        if not (only_if_news and self._is_known(new)):
            dropped = revision.apply(new, placement.new_concepts, placement.new_terms)
        self._notes += [*report.kept_words(knowledge, dropped.kept), *report.shared_names(placement.shared_labels)]
        if revision.has_changed:
            self._notes += report.namesakes(namesakes(knowledge, placement))
            added_kinds = self._added_kinds(new)
            self._notes += report.overruled_facts(knowledge, self._break_cycles(added_kinds))
            self._refuse_conflicts(new, added_kinds)
            self._notes += report.withdrawn_denials(conflicts.withdraw_denials(knowledge))
        return ImportReport(
            terms=len(ontology.labels),
            new_concepts=len(placement.new_concepts),
            matched_concepts=placement.matched,
            new_links=new_links,
            skipped_links=ontology.anonymous_links + self._left_out[UNFIT_VALUES],
            format=ontology.format,
            changed=revision.has_changed,
            taken=self._counts(facts, links),
            removed_concepts=len(dropped.removed),
            removed_links=removed_links,
            left_out=dict(+self._left_out),
            notes=tuple(self._notes),
        )

    def _count_own(self, facts: set[Row]) -> int:
        """How many of the facts nothing else states."""
        between_known = (fact for fact in facts if fact[0] not in self._new_concepts)
        return len(facts) - sum(self.revision.is_stated_elsewhere("fact", fact) for fact in between_known)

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
            if fact[0] != fact[2] and not self.revision.is_stated_elsewhere("fact", fact):
                yield fact

    def _links(self) -> Iterator[Row]:
        concepts = self._placement.concepts
        for one, metaconcept, other, holds in self._ontology.links:
            subject, target = self._meant(concepts[one]), self._meant(concepts[other])
            if metaconcept == MERONYM and (subject == target or {subject, target} & self._placement.attributes):
                self._left_out["part-of links of an attribute, or between synonyms"] += 1
            else:
                yield subject, metaconcept, target, holds

    def _without_cycles(self, links: set[Row], facts: set[Row]) -> set[Row]:
        """Leave out each part that closes a cycle with the file's or the model's kinds, which inherit their parts."""
        parts = sorted((whole, part) for part, metaconcept, whole, holds in links if metaconcept == MERONYM and holds)
        if not parts:
            return links
        concepts, sql = self._placement.concepts, f"SELECT subject, relation, object FROM fact WHERE {BY_MODEL}"
        kinds = [(a, b) for a, relation, b in (*facts, *self._knowledge.database.rows(sql)) if relation == KIND_OF]
        for one, how, other in self._ontology.alignments:
            if how != Alignment.DISJOINT and one in concepts and other in concepts:
                kinds += [(concepts[one], concepts[other]), (concepts[other], concepts[one])]
        if closing := closing_edges(kinds, parts):
            self._left_out[PARTS_IN_CYCLES] += len(closing)
            names = {self._meant(concepts[iri]): labels[0].text for iri, labels in self._ontology.labels.items()}
            self._notes += report.closing_parts([(names[part], names[whole]) for whole, part in closing])
        return links - {(part, MERONYM, whole, True) for whole, part in closing}

    def _split_aliases(self) -> Iterator[Row]:
        """Two IRIs of one exported concept may be two concepts here. They are linked, and not merged."""
        concepts = self._placement.concepts
        for main, aliases in self._ontology.aliases.items():
            split = (alias for alias in aliases if concepts.get(alias) != concepts.get(main))
            yield from ((main, Alignment.EXACT_MATCH.value, alias) for alias in split)

    def _definitions(self) -> Iterator[Row]:
        knowledge, concepts, known = self._knowledge, self._placement.concepts, dict(self._other_definitions)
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

    def _rules(self) -> Iterator[Row]:
        """Where a head has rules from elsewhere that the file lacks, those stand."""

        def numbered(use: Use) -> Use:
            if not use.iri:
                return use
            if not (concept := self._placement.concepts.get(use.iri) or self._knowledge.with_iri(use.iri)):
                raise BlicketError(f"{use.iri} is unknown.")
            return Use(use.sort, f"#{concept}")

        stated: dict[Rule, str] = {}
        for text in self._ontology.rules:
            try:
                stated[with_words(parse_stored(text), numbered)] = str(parse_stored(text))
            except BlicketError:
                self._left_out["rules that cannot be read, or that use unknown terms"] += 1
        known = {with_words(rule, numbered) for rule in self.revision.rules_elsewhere()} if stated else set()
        if len(known | stated.keys()) > MAX_RULES:
            raise BlicketError(f"A knowledge base may have at most {MAX_RULES:,} rules and facts. Nothing was changed.")
        disputed = {head_of(rule) for rule in known - stated.keys()}
        for rule in stated.keys() - known:
            if head_of(rule) in disputed:
                self._left_out["rules for heads that have other rules here"] += 1
            else:
                yield (stated[rule],)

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

    def _is_known(self, new: Rows) -> bool:
        """Whether the source is new, and only repeats what is known."""
        revision = self.revision
        if revision.old.labels or self._placement.new_terms:
            return False
        for concept, labels in new.labels.items():
            tidied = {" ".join(text.split()) for text in self._knowledge.labels_of(concept)}
            if not tidied.issuperset(label.text for label in labels):
                return False
        stated = ((table, row) for table, rows in new.tables.items() if table != "mention" for row in rows)
        return all(revision.is_stated_elsewhere(table, row) for table, row in stated)

    def _added_kinds(self, new: Rows) -> list[tuple[int, int]]:
        added = new.tables["fact"] - self.revision.old.tables["fact"]
        return [(kind, parent) for kind, relation, parent in added if relation == KIND_OF]

    def _break_cycles(self, added: list[tuple[int, int]]) -> list[Row]:
        """Delete and return the model's facts that lie on a cycle, since the user's file takes precedence over them."""
        knowledge, overruled = self._knowledge, list[Row]()
        # A cycle that is not all new leads up from a known word.
        above_known = knowledge.hierarchy.stated_above({up for kind, up in added if kind not in self._new_concepts})
        components = cyclic_components(added + above_known)
        inner = f"""FROM fact WHERE subject {AMONG} AND relation = 'kind_of' AND +object {AMONG} AND NOT EXISTS
                    (SELECT 1 FROM fact AS same WHERE (same.subject, same.relation, same.object)
                     = (fact.subject, fact.relation, fact.object) AND NOT {BY_MODEL})"""
        for nodes in (json.dumps([*nodes]) for nodes in components):
            overruled += knowledge.database.rows(f"SELECT subject, object {inner}", nodes, nodes)
            knowledge.database.rows(f"DELETE {inner}", nodes, nodes)
        conflicts.refuse_cycles(knowledge, set().union(*components))
        return overruled

    def _refuse_conflicts(self, new: Rows, added_kinds: list[tuple[int, int]]) -> None:
        knowledge, old = self._knowledge, self.revision.old.tables
        if knowledge.links.any_part():
            # The file has no cycle of its own, so one must come from a known word or pass through a match.
            added = added_kinds + [(whole, part) for part, _, whole, _ in new.tables["link"] - old["link"]]
            matches = [iri for one, _, other in new.tables["alignment"] - old["alignment"] for iri in (one, other)]
            matched = knowledge.alignments.matched([*matches, *(iri for iri, _ in self._placement.new_terms)])
            entries = [end for start, end in added if start not in self._new_concepts]
            defined = [concept for concept, _ in new.tables["definition"]]
            conflicts.refuse_part_cycles(knowledge, [*entries, *matched, *defined])
        conflicts.refuse_links(knowledge, knowledge.links.denied())
        check_definitions(knowledge, map(knowledge.name, knowledge.defined()) if new.tables["definition"] else ())
        check_rules(knowledge)
        conflicts.refuse_disjoint_lessons(knowledge)
        conflicts.refuse_disjoint_examples(knowledge, knowledge.examples.taught())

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
