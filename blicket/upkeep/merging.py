"""Taking in what a colleague has taught and imported. Where the two disagree, ours stands.

Facts go through the same checks as a lesson's. No embedding is copied: words are learned from all their examples.

- A name that they gave with `rename` becomes a further name, unless a word here already has it.
- A head that has rules here which they lack keeps just ours.
- If we imported another version of one of their files, ours stays.
- Of their model's words, only those that their lessons use come along.
- What we forgot stays out, unless an import that is new to us states it. What they forgot stays here.

Callers hold a write transaction on ours, and a transaction on theirs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING

from blicket.errors import BlicketError, Conflict, MissingPart, attempt
from blicket.grammar.names import fold
from blicket.grammar.programs import SCENE, reworded, sole_word
from blicket.grammar.rule_clauses import components
from blicket.grammar.rule_syntax import Rule
from blicket.grammar.statements import Defines, Link, Statement
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.ontology import handover
from blicket.ontology.conflicts import contradicted, keeping_denials
from blicket.ontology.database import Rollback
from blicket.ontology.examples import Example, Pair, Row, table_of
from blicket.ontology.facts import Relation
from blicket.ontology.history import BY_USER, Origin
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase
from blicket.ontology.rule_book import check_rules, named, named_rules
from blicket.ontology.rule_editing import rule_item
from blicket.ontology.rules import Sort, StoredRule, Use, as_typed, head_of, with_words
from blicket.ontology.tombstones import DEFINITION, WORD, Item, example_item, identifiers, is_buried, pair_item
from blicket.ontology.views.provenance import Taught
from blicket.ontology.vocabularies import WithTaughtRelations
from blicket.reasoning.functions import computed_relations
from blicket.reasoning.lesson_storing import as_statement, place_described, teach
from blicket.reasoning.relearning import relearn, relearning
from blicket.upkeep.outcomes import Merge

if TYPE_CHECKING:
    from blicket.models.model import Model
    from blicket.upkeep.recoding import Recoder


class Forgotten(Conflict):
    """A whole word is left out, which is said once for all that they know of it."""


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
        self._taught, self._words = Taught(theirs), Counterparts(ours, theirs)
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
                self._take_rules()
                self._take_facts()
                self._take_examples()
                relearn(ours, self._model, ours.examples.taught_in_order(after_event=start))
                for word in ours.defined():  # one side may have described a word, and the other shown it
                    with self._reporting(f'the kinds of "{ours.name(word)}"'), ours.database.savepoint():
                        place_described(ours, self._model, [word])
            if not self._added:
                raise Rollback
        return Merge(dict(self._added), (*self._words.kept_apart.values(), *dict.fromkeys(self._conflicts)))

    def _take_imports(self) -> None:
        for source in self._theirs.sources.current():
            from blicket.ontology.importing.copying import import_items, take_import

            with self._reporting(f"the import of {source.uri}"), self._ours.database.savepoint():
                if take_import(self._ours, self._theirs, source):
                    for item in import_items(self._theirs, source):
                        self._refuse_forgotten(item)
                    self._added["imports"] += 1

    def _take_words(self) -> None:
        """Also those of which nothing else is known, and the further names that they were given."""
        theirs = self._theirs
        for concept, event in self._taught.words():
            sort = "IRIs" if attempt(self._words.find, concept) else "words"
            self._take(sort, f'"{theirs.name(concept)}"', event, partial(self._take_word, concept))
        for concept, text, is_renamed, event in self._taught.labels():
            if (is_renamed or text != theirs.labels_of(concept)[0]) and not self._ours.labelled(fold(text)):
                self._take("names", f'"{text}"', event, partial(self._take_name, concept, text))

    def _take_word(self, concept: int, event: int) -> bool:
        """A word that both have is news too the first time, since it gains an IRI by which to match it later."""
        revision = self._ours.database.revision()
        self._words.adopt(concept, event)
        return self._ours.database.revision() != revision

    def _take_name(self, concept: int, text: str, event: int) -> bool:
        self._ours.add_label(self._words.adopt(concept, event), text, event)
        self._refuse_forgotten(("label", fold(text)))
        return True

    def _take_facts(self) -> None:
        """Definitions come last, since a synonym takes over the facts of its word."""
        theirs, name = self._theirs, self._theirs.name
        for subject, relation, other, event in self._taught.facts():
            said = as_statement(name(subject), relation, name(other))
            self._take("facts", str(said), event, partial(self._take_fact, subject, relation, other))
        for subject, metaconcept, other, holds, event in self._taught.links():
            link = Link(name(subject), metaconcept, name(other), holds)
            self._take("links", str(link), event, partial(self._take_link, link))
        for concept, event in self._taught.definitions():
            defines = Defines(name(concept), theirs.definition(concept) or SCENE)
            self._take("definitions", str(defines), event, partial(self._take_definition, defines))

    def _take_fact(self, subject: int, relation: Relation, other: int, event: int) -> bool:
        ours = self._ours
        one, two = (self._words.adopt(concept, event) for concept in (subject, other))
        is_known = two in ours.facts.above(one, relation) or (
            relation is Relation.SAME_KIND and one in ours.facts.above(two, relation)
        )
        if is_known:
            return False
        self._refuse_forgotten(("fact", relation), subject, other)
        return self._teach(as_statement(ours.name(one), relation, ours.name(two)), event)

    def _take_link(self, link: Link, event: int) -> bool:
        ours = self._ours
        one, two = (ours.meant(self._adopt(name, event)) for name in (link.first, link.second))
        if ours.links.stated(one, link.metaconcept, two) == link.holds:
            return False
        ends = map(self._theirs.concept, (link.first, link.second))
        self._refuse_forgotten(("link", link.metaconcept, link.holds), *ends)
        return self._teach(Link(ours.name(one), link.metaconcept, ours.name(two), link.holds), event)

    def _take_definition(self, defines: Defines, event: int) -> bool:
        ours = self._ours

        def ours_for(word: str, role: Role) -> str:
            if role is Role.RELATION:
                return self._relation(word)
            return ours.name(self._adopt(word, event)) if role in WITH_IRIS else word

        concept, objects = self._adopt(defines.name, event), reworded(defines.objects, ours_for)
        synonym = sole_word(objects)
        if ours.definition(concept) == objects or (
            synonym and ours.meant(ours.concept(synonym)) == ours.meant(concept)
        ):
            return False
        if ours.is_defined(concept):
            raise Conflict(f"Here it means {ours.definition(concept)}.")
        self._refuse_forgotten(DEFINITION, self._theirs.concept(defines.name))
        return self._teach(Defines(ours.name(concept), objects), event)

    def _take_rules(self) -> None:
        """Heads that need each other come together, after those that they use. Definitions may use them all."""
        rows: dict[str, list[StoredRule]] = {}
        for row in self._theirs.rules.stored(BY_USER):
            rows.setdefault(row.rule.head.predicate, []).append(row)
        uses = {
            head: {atom.predicate for row in own for atom in row.rule.atoms} & rows.keys() for head, own in rows.items()
        }
        for heads in components({head: sorted(used) for head, used in uses.items()}):
            names = ", ".join(f'"{named(self._theirs, Use.of(head)).key}"' for head in heads)
            group = [row for head in heads for row in rows[head]]
            take = partial(self._take_group, [row.rule for row in group])
            self._take("rules", f"the rules for {names}", max(row.event for row in group), take)

    def _take_group(self, theirs: list[Rule], event: int) -> int:
        ours, heads = self._ours, {*map(head_of, theirs)}
        their_own = {head.key for head in self._theirs.rules.heads(Sort.RELATION)} | {*computed_relations(self._theirs)}

        def ours_for(use: Use) -> Use:
            if use.sort is Sort.RELATION and use.key in their_own and use not in heads:
                self._relation(use.key)  # raises if it was left out
            return Use(use.sort, f"<{ours.iri(self._adopt(use.iri, event))}>") if use.iri else use

        rules = [*map(partial(with_words, change=cache(ours_for)), theirs)]
        new = dict(zip(named_rules(ours, rules), rules, strict=True))
        known = dict.fromkeys(named_rules(ours, ours.rules.rules()))
        if not (news := [rule for rule in new if rule not in known]):
            return 0
        changed = {*map(head_of, news)}
        for rule in (rule for rule in known if rule not in new and head_of(rule) in changed):
            raise Conflict(f"Here there is another: {as_typed(rule)}")
        for rule in news:
            self._refuse_forgotten(rule_item(rule))
        ours.rules.add(map(new.__getitem__, news), event)
        check_rules(ours)
        return len(news)

    def _relation(self, word: str) -> str:
        try:
            return WithTaughtRelations(self._own_words, self._ours).require(word, Role.RELATION)
        except BlicketError:
            if function := computed_relations(self._theirs).get(word):
                raise MissingPart.not_given("relation_function", function) from None
            raise

    def _take_examples(self) -> None:
        for holds in (True, False):
            table = table_of(holds)
            for number, concept, example, event in self._taught.examples(holds):
                features = self._recoder.features(example.crop) if self._recoder else example.features
                word = handover.shown_as(self._theirs, concept, example, holds, event)
                take = partial(self._take_example, word, example._replace(features=features), holds)
                self._take(f"{table}s", f'{Row(table, number)} of "{self._theirs.name(concept)}"', event, take)

    def _take_example(self, theirs: int, example: Example, holds: bool, event: int) -> bool:
        ours = self._ours
        concept = ours.meant(word := self._words.adopt(theirs, event))
        for other, held in contradicted(ours, concept, example, holds):
            raise Conflict(f'Here that object is {"an" if held else "no"} example of "{ours.name(other)}".')
        if not ours.examples.add(concept, example, holds, event):
            return False
        self._refuse_forgotten(example_item(example.picture_hash, example.box, holds), theirs)
        handover.note_example(ours, word, example, holds, event)
        self._take_file(example.picture_hash, event)
        return True

    def _take_pairs(self) -> None:
        for number, relation, pair, picture_hash, event in self._taught.pairs():
            take = partial(self._take_pair, relation, pair, picture_hash)
            self._take("pairs", f'pair {number} of "{relation}"', event, take)

    def _take_pair(self, relation: str, pair: Pair, picture_hash: str, event: int) -> bool:
        if relation in computed_relations(self._ours):
            raise Conflict("A function computes the relation here.")
        stated = self._ours.examples.stated_pair(relation, pair, picture_hash)
        if stated == pair.holds:
            return False
        if stated is not None:
            raise Conflict("The opposite was taught here.")
        self._refuse_forgotten(pair_item(relation, pair, picture_hash))
        self._ours.examples.add_pair(relation, pair, picture_hash, event)
        self._take_file(picture_hash, event)
        return True

    def _refuse_forgotten(self, item: Item, *theirs: int) -> None:
        if is_buried(self._ours, item, [*map(self._words.identifiers, theirs)]):
            raise Conflict("It was forgotten here.")

    def _take_file(self, picture_hash: str, event: int) -> None:
        if (file := self._theirs.examples.file_of(picture_hash)) is not None:
            self._ours.examples.note_file_if_unknown(picture_hash, file, event)

    def _take(self, sort: str, what: str, lesson: int, add: Callable[[int], int]) -> None:
        """`add` tells how many things were news. They come under a copy of their lesson, with that one's time."""
        with self._reporting(what), self._ours.database.savepoint():
            original = self._theirs.history.event(lesson)
            event = self._events.get(lesson) or self._ours.history.record(Origin.TAUGHT, original.text, original.time)
            if not (count := add(event)):
                raise Rollback
            self._events[lesson] = event
            self._added[sort] += count

    @contextmanager
    def _reporting(self, what: str) -> Iterator[None]:
        try:
            yield
        except Forgotten as error:
            self._conflicts.append(f"Left out: {error}")
        except BlicketError as error:
            self._ours.database.refuse_ended()
            self._conflicts.append(f"Left out: {what}. {str(error).removesuffix('Nothing was changed.').rstrip()}")

    def _teach(self, statement: Statement, event: int) -> bool:
        with keeping_denials(self._ours):
            teach(self._ours, self._model, event, [statement], [])
        return True

    def _adopt(self, name: str, event: int) -> int:
        return self._words.adopt(self._theirs.concept(name), event)


class Counterparts:
    """Which of our concepts each of theirs stands for. It caches no id of ours, since a savepoint may take one back."""

    def __init__(self, ours: KnowledgeBase, theirs: KnowledgeBase) -> None:
        self._ours, self._theirs = ours, theirs
        self._forgotten = {*map(fold, ours.history.texts(Origin.FORGOTTEN))}
        self.kept_apart: dict[int, str] = {}
        """The words that could not be matched though their name is known here."""

    def find(self, concept: int) -> int | None:
        """By an IRI, or else by a name that can only mean one word on either side."""
        known = [found for iri in self._theirs.iris(concept) if (found := self._ours.with_iri(iri))]
        found = known[0] if known else self._namesake(concept)
        if found and (role := self._ours.role(found)) is not self._theirs.role(concept):
            raise Conflict(f'"{self._ours.name(found)}" is {role.with_article} here.')
        if found and self._ours.functions().get(found) != self._theirs.functions().get(concept):
            raise Conflict(f'A function computes "{self._ours.name(found)}" on one side only.')
        return found

    def adopt(self, concept: int, event: int) -> int:
        """Its counterpart, which is made if there is none. A taught or bundled one from now on has its IRIs too."""
        ours, theirs = self._ours, self._theirs
        name, is_bundled = theirs.labels_of(concept)[0], theirs.is_bundled(concept)
        # Each file mints its own IRIs for bundled words. One on a term from an ontology would outlast its labels.
        if (found := self.find(concept)) and (is_bundled or {*ours.origins(found)} == {Origin.IMPORTED}):
            return found
        if not found:
            if is_bundled and fold(name) in self._forgotten and not theirs.embeddings.of(concept, Origin.TAUGHT):
                raise Conflict(f'"{name}" was forgotten here.')
            if is_buried(ours, WORD, [theirs.iris(concept)]):
                raise Forgotten(f'"{name}", with all that they know of it. It was forgotten here.')
            is_taken = bool(ours.labelled(fold(name)))
            found = ours.add_concept(theirs.role(concept))
            ours.add_label(found, name, event)
            if is_taken:
                self.kept_apart[concept] = f'Their "{name}" is kept apart from what has that name here. Rename one.'
        for iri in self._theirs.iris(concept):
            if not ours.with_iri(iri):
                ours.add_iri(found, iri, event)
        return found

    def identifiers(self, concept: int) -> set[str]:
        """All that their concept is known by, on either side."""
        found = self.find(concept)
        counterparts = {found, self._ours.meant(found)} if found else set()
        return set(identifiers(self._theirs, concept)).union(*(identifiers(self._ours, own) for own in counterparts))

    def _namesake(self, concept: int) -> int | None:
        """A model's own name goes first, since its words may have been renamed on either side."""
        ours, theirs = self._ours, self._theirs
        for name in theirs.labels_bundled_first(concept):
            candidates = [ours.concept(word.name) for word in ours.matches(name, inflect=False)]
            if theirs.is_bundled(concept) and len(bundled := [*filter(ours.is_bundled, candidates)]) == 1:
                return bundled[0]
            if len(candidates) == 1 == len(theirs.matches(name, inflect=False)) and self._is_free(concept, *candidates):
                return candidates[0]
        return None

    def _is_free(self, concept: int, candidate: int) -> bool:
        """Two imported terms with one label stay two concepts, and so do two words that they tell apart."""
        is_another = any(map(self._theirs.with_iri, self._ours.iris(candidate)))
        return not is_another and not (self._theirs.is_imported(concept) and self._ours.is_imported(candidate))
