"""Taking in what a colleague has taught and imported. Where the two disagree, ours stands.

Facts go through the same checks as a lesson's. No embedding is copied: words are learned from all their examples.
Callers hold a write transaction on ours, and a transaction on theirs.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from blicket.errors import BlicketError, attempt
from blicket.grammar.names import fold
from blicket.grammar.programs import SCENE, reworded, sole_word
from blicket.grammar.statements import Defines, Link, Statement
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.ontology.database import Rollback, vectors
from blicket.ontology.examples import Example, Pair
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase, Relation
from blicket.ontology.relations import WithTaughtRelations
from blicket.reasoning.relearning import as_statement, learn_anew, relearning
from blicket.reasoning.teaching import teach
from blicket.upkeep.reports import Merge

if TYPE_CHECKING:
    from blicket.models.model import Model
    from blicket.upkeep.encoding import Recoder

TAUGHT = "event IN (SELECT id FROM event WHERE origin NOT IN ('bundled', 'imported'))"


class Merger:
    """`recoder` is for examples of another encoder. `own_words` has our model's relations."""

    def __init__(
        self,
        ours: KnowledgeBase,
        theirs: KnowledgeBase,
        model: Callable[[], Model],
        recoder: Recoder | None,
        own_words: Vocabulary,
    ) -> None:
        self._ours, self._theirs, self._model, self._own_words = ours, theirs, model, own_words
        self._recoder = recoder if recoder and recoder.is_needed_for(theirs) else None
        self._words = Counterparts(ours, theirs)
        self._events: dict[int, int] = {}
        self._added, self._conflicts = Counter[str](), list[str]()

    def merge(self, name: str) -> Merge:
        ours = self._ours
        with ours.database.savepoint():
            start = ours.history.record(Origin.MERGED, name)
            with relearning(ours, self._model):
                self._take_imports()
                self._take_words()
                self._take_pairs()
                self._take_facts()
                self._take_examples()
                sql = "SELECT concept FROM example WHERE event > ? GROUP BY concept ORDER BY min(id)"
                learn_anew(ours, self._model, ours.database.column(sql, start))
            if not self._added:
                raise Rollback
        return Merge(dict(self._added), (*self._words.kept_apart.values(), *dict.fromkeys(self._conflicts)))

    def _take_imports(self) -> None:
        for source in self._theirs.database.column(
            "SELECT text FROM event WHERE id IN (SELECT event FROM mention) GROUP BY text ORDER BY min(id)"
        ):
            from blicket.ontology.importing.copying import take_import

            with self._reporting(f"the import of {source}"):
                self._added += Counter(imports=take_import(self._ours, self._theirs, source))

    def _take_words(self) -> None:
        """Also those of which nothing else is known, and the further names that they were given."""
        theirs = self._theirs
        for concept, event in self._rows("concept, event", "term"):
            sort = "IRIs" if attempt(self._words.find, concept) else "words"
            self._take(sort, f'"{theirs.name(concept)}"', event, partial(self._take_word, concept))
        for concept, text, is_renamed, event in self._rows("concept, text, id < 0, event", "label"):
            if (is_renamed or text != theirs.labels_of(concept)[0]) and not self._ours.labelled(fold(text)):
                self._take("names", f'"{text}"', event, partial(self._take_name, concept, text))

    def _take_word(self, concept: int, event: int) -> bool:
        """A word that both have is news too the first time, since it gains an IRI by which to match it later."""
        revision = self._ours.database.revision()
        self._words.adopt(concept, event)
        return self._ours.database.revision() != revision

    def _take_name(self, concept: int, text: str, event: int) -> bool:
        self._ours.add_label(self._words.adopt(concept, event), text, event)
        return True

    def _take_facts(self) -> None:
        """Definitions come last, since a synonym takes over the facts of its word."""
        theirs, name = self._theirs, self._theirs.name
        for subject, relation, other, event in self._rows("subject, relation, object, event", "fact"):
            said = as_statement(name(subject), Relation(relation), name(other))
            self._take("facts", str(said), event, partial(self._take_fact, subject, Relation(relation), other))
        for subject, metaconcept, other, holds, event in self._rows("*", "link"):
            link = Link(name(subject), metaconcept, name(other), bool(holds))
            self._take("links", str(link), event, partial(self._take_link, link))
        for concept, event in self._rows("concept, event", "definition"):
            defines = Defines(name(concept), theirs.definition(concept) or SCENE)
            self._take("definitions", str(defines), event, partial(self._take_definition, defines))

    def _take_fact(self, subject: int, relation: Relation, other: int, event: int) -> bool:
        ours = self._ours
        one, two = (self._words.adopt(concept, event) for concept in (subject, other))
        is_known = two in ours.above(one, relation) or (
            relation is Relation.SAME_KIND and one in ours.above(two, relation)
        )
        return not is_known and self._teach(as_statement(ours.name(one), relation, ours.name(two)), event)

    def _take_link(self, link: Link, event: int) -> bool:
        ours = self._ours
        one, two = (ours.meant(self._adopt(name, event)) for name in (link.first, link.second))
        is_known = ours.links.stated(one, link.metaconcept, two) == link.holds
        return not is_known and self._teach(Link(ours.name(one), link.metaconcept, ours.name(two), link.holds), event)

    def _take_definition(self, defines: Defines, event: int) -> bool:
        ours = self._ours

        def ours_for(word: str, role: Role) -> str:
            if role is Role.RELATION:
                return WithTaughtRelations(self._own_words, ours).require(word, role)
            return ours.name(self._adopt(word, event)) if role in WITH_IRIS else word

        concept, objects = self._adopt(defines.name, event), reworded(defines.objects, ours_for)
        synonym = sole_word(objects)
        if ours.definition(concept) == objects or (
            synonym and ours.meant(ours.concept(synonym)) == ours.meant(concept)
        ):
            return False
        if ours.is_defined(concept):
            raise BlicketError(f"Here it means {ours.definition(concept)}.")
        return self._teach(Defines(ours.name(concept), objects), event)

    def _take_examples(self) -> None:
        for table, holds in (("example", True), ("counter_example", False)):
            sql = f"SELECT id, concept, features, crop, box, picture_hash, event FROM {table} ORDER BY id"
            for number, concept, blob, crop, box, picture_hash, event in self._theirs.database.each(sql):
                features = self._recoder.features(crop) if self._recoder else vectors([blob])[0]
                example = Example(features, crop, tuple(json.loads(box)), picture_hash)
                what = f'{table.replace("_", "-")} {number} of "{self._theirs.name(concept)}"'
                self._take(f"{table}s", what, event, partial(self._take_example, concept, example, holds))

    def _take_example(self, theirs: int, example: Example, holds: bool, event: int) -> bool:
        from blicket.reasoning.showing import contradicted

        ours = self._ours
        concept = ours.meant(self._words.adopt(theirs, event))
        if ours.is_defined(concept):
            raise BlicketError("The word has a definition here.")
        for other, held in contradicted(ours, concept, example, holds):
            raise BlicketError(f'Here that object is {"an" if held else "no"} example of "{ours.name(other)}".')
        self._take_file(example.picture_hash, event)
        return ours.examples.add(concept, example, holds, event)

    def _take_pairs(self) -> None:
        for number, relation, *row, event in self._rows("*", "pair"):
            self._take("pairs", f'pair {number} of "{relation}"', event, partial(self._take_pair, relation, *row))

    def _take_pair(self, relation: str, holds: int, subject: str, anchor: str, picture_hash: str, event: int) -> bool:
        sql = "SELECT holds FROM pair WHERE (relation, subject, anchor, picture_hash) = (?, ?, ?, ?)"
        for stated in self._ours.database.column(sql, relation, subject, anchor, picture_hash):
            if stated != holds:
                raise BlicketError("The opposite was taught here.")
            return False
        pair = Pair(bool(holds), *(tuple(json.loads(box)) for box in (subject, anchor)))
        self._ours.examples.add_pair(relation, pair, picture_hash, event)
        self._take_file(picture_hash, event)
        return True

    def _take_file(self, picture_hash: str, event: int) -> None:
        if (file := self._theirs.examples.file_of(picture_hash)) is not None:
            self._ours.database.rows("INSERT OR IGNORE INTO picture VALUES (?, ?, ?)", picture_hash, file, event)

    def _take(self, sort: str, what: str, lesson: int, add: Callable[[int], bool]) -> None:
        """`add` tells whether it was news. If so, it comes under a copy of their lesson, with that one's time."""
        with self._reporting(what), self._ours.database.savepoint():
            text, time = self._theirs.database.rows("SELECT text, time FROM event WHERE id = ?", lesson)[0]
            event = self._events.get(lesson) or self._ours.history.record(Origin.TAUGHT, text, time)
            if not add(event):
                raise Rollback
            self._events[lesson] = event
            self._added[sort] += 1

    @contextmanager
    def _reporting(self, what: str) -> Iterator[None]:
        try:
            yield
        except BlicketError as error:
            self._ours.database.refuse_ended()
            self._conflicts.append(f"Left out: {what}. {str(error).removesuffix(' Nothing was changed.')}")

    def _teach(self, statement: Statement, event: int) -> bool:
        teach(self._ours, self._model, event, [statement], [])
        return True

    def _adopt(self, name: str, event: int) -> int:
        return self._words.adopt(self._theirs.concept(name), event)

    def _rows(self, columns: str, table: str) -> list[Any]:
        return self._theirs.database.rows(f"SELECT {columns} FROM {table} WHERE {TAUGHT} ORDER BY event")


class Counterparts:
    """It keeps no number of ours, since a savepoint may take a concept back. Callers hold both transactions."""

    def __init__(self, ours: KnowledgeBase, theirs: KnowledgeBase) -> None:
        self._ours, self._theirs = ours, theirs
        self._forgotten = {*map(fold, ours.history.texts(Origin.FORGOTTEN))}
        self.kept_apart: dict[int, str] = {}
        """The words that could not be matched though their name is known here."""

    def find(self, concept: int) -> int | None:
        """By an IRI, or else by a name that can only mean one word on either side."""
        known = [found for iri in self._iris(concept) if (found := self._ours.with_iri(iri))]
        found = known[0] if known else self._namesake(concept)
        if found and (role := self._ours.role(found)) is not self._theirs.role(concept):
            raise BlicketError(f'"{self._ours.name(found)}" is {role.with_article} here.')
        return found

    def adopt(self, concept: int, event: int) -> int:
        """Its counterpart, which is made if there is none. A taught or bundled one from now on has its IRIs too."""
        ours, theirs = self._ours, self._theirs
        name, is_bundled = theirs.labels_of(concept)[0], theirs.is_bundled(concept)
        # Each file mints its own IRIs for bundled words. One on a term from an ontology would outlast its labels.
        if (found := self.find(concept)) and (is_bundled or _is_only_imported(ours, found)):
            return found
        if not found:
            if is_bundled and fold(name) in self._forgotten and not theirs.embeddings(concept, Origin.TAUGHT):
                raise BlicketError(f'"{name}" was forgotten here.')
            is_taken = bool(ours.labelled(fold(name)))
            found = ours.add_concept(theirs.role(concept))
            ours.add_label(found, name, event)
            if is_taken:
                self.kept_apart[concept] = f'Their "{name}" is kept apart from what has that name here. Rename one.'
        for iri in self._iris(concept):
            if not ours.with_iri(iri):
                ours.add_iri(found, iri, event)
        return found

    def _iris(self, concept: int) -> list[str]:
        others = self._theirs.database.column("SELECT iri FROM term WHERE concept = ? ORDER BY rowid", concept)
        return [*dict.fromkeys([self._theirs.iri(concept), *others])]

    def _namesake(self, concept: int) -> int | None:
        """A model's own name goes first, since its words may have been renamed on either side."""
        ours, theirs = self._ours, self._theirs
        sql = """SELECT label.text FROM label JOIN event ON event.id = event WHERE concept = ?
                 ORDER BY origin != 'bundled', label.id"""
        for name in theirs.database.column(sql, concept):
            candidates = [ours.concept(word.name) for word in ours.matches(name, inflect=False)]
            if theirs.is_bundled(concept) and len(bundled := [*filter(ours.is_bundled, candidates)]) == 1:
                return bundled[0]
            if len(candidates) == 1 == len(theirs.matches(name, inflect=False)) and self._is_free(concept, *candidates):
                return candidates[0]
        return None

    def _is_free(self, concept: int, candidate: int) -> bool:
        """Two imported terms with one label stay two concepts, and so do two words that they tell apart."""
        iris = self._ours.database.column("SELECT iri FROM term WHERE concept = ?", candidate)
        is_another = any(map(self._theirs.with_iri, iris))
        return not is_another and not (self._theirs.is_imported(concept) and self._ours.is_imported(candidate))


def _is_only_imported(knowledge: KnowledgeBase, concept: int) -> bool:
    sql = "SELECT DISTINCT origin FROM term JOIN event ON event.id = event WHERE concept = ?"
    return knowledge.database.column(sql, concept) == [Origin.IMPORTED]
