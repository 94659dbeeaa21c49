"""The stage between the measure and the tape: how surely a knowledge base's words hold of seen objects.

The measure scores each of a word's embeddings, and rivals and counter-examples add to the odds against it. The word
takes the maximum over its own embeddings and those of its kinds, and then gets the learner's `scene_prior`. On a
tabletop, an attribute's values and "none of them" share a probability of 1 instead.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.answers.explanation import Match
from blicket.engine.exact.stated import Stated
from blicket.engine.given import needs_of
from blicket.engine.scene import PictureScene
from blicket.engine.segments import complement, log_odds, pair_members
from blicket.engine.tape import Tape
from blicket.engine.words import NOUNS, Words
from blicket.engine.world import NEVER, World
from blicket.errors import BlicketError, UnseenWord
from blicket.grammar import open_words
from blicket.grammar.open_phrases import tables
from blicket.grammar.operations import half, sameness
from blicket.grammar.programs import PROMINENT, Program, steps
from blicket.grammar.rules import Rules
from blicket.grammar.vocabulary import Role
from blicket.learners.known import KnownWords
from blicket.learners.learner import UpperBound, both_same
from blicket.learners.named_forms import is_spare
from blicket.models.model import Model
from blicket.ontology.embeddings import Embedding
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rule_book import QUANTITIES, Needs, RuleBook, in_rules_for
from blicket.ontology.rules import Sort, Use
from blicket.perception.geometry import half_logits, measured
from blicket.reasoning import selections
from blicket.reasoning.firings import LikeliestWorld
from blicket.reasoning.nouns import NO_FURTHER, bare, evidence, no_further, nouns_under, number_of, own_forms
from blicket.reasoning.relation_scores import Relations, Seen, run_function
from blicket.reasoning.spare_regions import claimed, subject, whole_of, without_repeats

NAMEABLE = -1.0  # log odds of its best noun, from which a spare region is a thing that can be asked for
LEAST_LEAD = -0.01  # in log probability, of a noun over its likeliest kind
TOLERANCE = 1e-3  # of a probability in a picture, where few facts are certain and most are nearly so


class Grounding:
    """Gathers the words of some programs, then scores them. Use it within transactions, until something changes."""

    def __init__(self, knowledge: KnowledgeBase, model: Model, known: KnownWords | None = None) -> None:
        self._knowledge, self._model = knowledge, model
        self._learner, self._known = model.learner, known or model.known_words(knowledge)
        self._relations = Relations(knowledge, model, lambda name, seen: self.logits(seen.points, [name])[:, 0])
        self._functions = {knowledge.name(concept): name for concept, name in knowledge.functions().items()}
        self._concepts: dict[str, None] = {}
        self._halves: dict[str, str] = {}
        self._quantities: dict[str, None] = {}
        self._kinds: dict[str, list[str]] = {}
        self.book = self._known.cached(RuleBook, knowledge)
        self._needs = Needs.empty()
        self._claims = cache(self._claims_regions)
        self._embeddings = cache(lambda name: self._known.embeddings_of(self._number(name)))

    def include(self, program: Program) -> None:
        """Raises if a word of the program cannot be recognised."""
        if heads := self.book.heads_in(program):
            self._include_rules(heads)
        for step in steps(program):
            word, role = step.word or "", step.traits.word
            if step.traits.gives_noun:
                self._include_nouns(word or NOUNS)
            elif role is Role.CONCEPT and Use(Sort.CONCEPT, word) not in heads:
                self._include_concept(word)
            elif role is Role.RELATION:
                self._relations.include(word)
                if step.operation == "Half":
                    self._halves[half(word)] = word
            elif role is Role.ATTRIBUTE:
                self._include_attribute(word)
                if word in self._quantities and step.traits.relation is sameness:
                    raise BlicketError(f'"{word}" is measured, so it has no list of values. Read it with Value.')

    def _include_concept(self, word: str) -> None:
        if not self._is_recognisable(word):
            raise UnseenWord(f'"{word}" is a known word, but none has been seen yet. Teach it from a picture.', word)
        self._concepts[word] = None

    def _include_attribute(self, word: str) -> None:
        if word in QUANTITIES and not self._is_stored_attribute(word):
            self._quantities[word] = None
        elif word not in self._kinds:
            if not (seen := [value for value in self._values(word) if self._is_recognisable(value)]):
                raise BlicketError(f'No value of "{word}" has been seen yet. Teach one from a picture.')
            self._kinds[word] = self._distinct(seen)

    def _include_rules(self, heads: Sequence[Use]) -> None:
        needs = self.book.needs(heads)
        with in_rules_for(heads):
            for sort, word in (*needs.words, *filter(self._has_scores, needs.extensible)):
                if word in needs.selections:
                    self.include(needs.selections[word])
                elif sort is Sort.CONCEPT:
                    self._include_concept(word)
                elif sort is Sort.RELATION:
                    self._relations.include(word)
                    if word not in self._relations.names:
                        raise BlicketError(f'The relation "{word}" is not known in pictures. Teach it from some.')
                else:
                    self._include_attribute(word)
            self.rules(needs)
        self._needs.add(needs)

    def _has_scores(self, head: Use) -> bool:
        """Whether a head adds to a word that is recognised without it. A name alone does not count."""
        if head.sort is Sort.CONCEPT:
            return self._is_recognisable(head.key)
        if head not in self.book.heads and (turned := self.book.converse(head)) and self._has_scores(turned):
            return False  # it has those scores through its converse, and they must not count twice
        return head.key in self._relations.own

    def rules(self, needs: Needs) -> Rules:
        """Of included heads."""
        return needs.checked(self._has_scores, lambda name: tuple(self._kinds[name]) if name in self._kinds else None)

    def quantities(self, seen: Seen) -> dict[str, np.ndarray]:
        """[objects] for each quantity of the boxes that the included programs and their rules read."""
        return {name: measured(name, seen.boxes) for name in self._quantities}

    def _is_stored_attribute(self, name: str) -> bool:
        return any(word.role is Role.ATTRIBUTE for word in self._knowledge.matches(name))

    def _concepts_under(self, program: Program) -> list[str]:
        """Its concepts, and those that its rules read."""
        needs = self.book.needs(self.book.heads_in(program))
        read = [word for sort, word in (*needs.words, *needs.extensible) if sort is Sort.CONCEPT]
        read += [word for selection in needs.selections.values() for word in self._concepts_under(selection)]
        return [word for word in dict.fromkeys([*_concepts(program), *read]) if word not in needs.selections]

    def _values(self, attribute: str) -> list[str]:
        if not self._is_stored_attribute(attribute) and attribute in tables().attributes:
            return [self._knowledge.resolve(value) for value in tables().attributes[attribute]]
        return [*map(self._knowledge.name, sorted(self._known.graph.values(self._number(attribute))))]

    def is_value(self, name: str) -> bool:
        """Whether it is one of the values or nouns that an included program chooses among."""
        return any(bare(value) == name for values in self._kinds.values() for value in values)

    def is_computed(self, name: str) -> bool:
        """Whether a function or a rule has a say in the word. Then `logits` and `upper_bound` do not apply."""
        return self._has_function(name) or self.book.derives(Use(Sort.CONCEPT, name))

    def _has_function(self, name: str) -> bool:
        return bare(name) in self._functions

    def claiming(self, program: Program) -> list[str]:
        """The included program's words that can claim spare regions."""
        return [*filter(self._claims, self._concepts_under(program))]

    def kept(self, program: Program, seen: Seen) -> np.ndarray:
        """[regions]: the objects, and the spare regions that the included program's words claim."""
        logits = self._scene_logits(seen, self.claiming(program), seen.points.new_zeros(len(seen.points)))
        return ~is_spare(seen.points).numpy(force=True) | claimed(logits, seen) | self._nameable(program, seen)

    def _nameable(self, program: Program, seen: Seen) -> np.ndarray:
        """[regions]: in "What is on the wall?" any region may be the answer, if some noun fits it."""
        if not (program.traits.gives_noun and not program.word) or program.inputs == (PROMINENT,):
            return np.zeros(len(seen.points), bool)
        spare = is_spare(seen.points).numpy(force=True)
        best = self.logits(seen.points, self._kinds[NOUNS]).amax(1) - NAMEABLE
        return (without_repeats(best, seen, spare & ~seen.is_whole) > 0).numpy(force=True) & ~seen.is_whole

    def narrowed(self, program: Program, scene: PictureScene) -> PictureScene:
        """The scene that the program runs on. Its one spare region is the whole picture. Raises as `include` does."""
        if not (scene.spare and self._model.has_regions):
            return scene
        self.include(program)
        regions = scene.with_spare()
        kept = np.flatnonzero(self.kept(program, Seen.of([regions], self._model))).tolist()
        this = self._pointed_at(program, scene) if PROMINENT in steps(program) else scene.prominent
        kept = sorted({*kept, this})
        return replace(regions.only(kept, kept.index(this)), spare=regions.only([whole_of(regions)]))

    def _pointed_at(self, program: Program, scene: PictureScene) -> int:
        """Which region "this" is. In "What room is this?" and "Is it day or night?" it is the whole picture."""
        regions, names = scene.with_spare(), _concepts(program)
        if program.word in tables().settings or (names and all(map(open_words.is_place, names))):
            return whole_of(regions)
        if not (nouns := [*filter(self._claims, names)]):
            return subject(scene)
        fits = self.logits(self._model.embed(regions.features), nouns).amax(1).numpy(force=True)
        fits[[place for place in range(len(scene)) if place != scene.prominent]] = NEVER
        return subject(scene, lambda _: fits)

    def chance(self, name: str, scene: PictureScene, place: int) -> float:
        """That an included hypernym holds of one object. Only a model that knows names is calibrated to say no."""
        if self._knowledge.open_vocabulary() is None or self._functions:
            return 1.0
        return float(self.logits(self._model.embed(scene.features[[place]]), [name]).sigmoid())

    def rests_on(self, name: str) -> tuple[str, ...]:
        """What the word is recognised by: any of "examples", "detector" and "name"."""
        if self.is_computed(name):
            return ("function",) if self._has_function(name) else ("rules",)
        return self._learner.rests_on(self._embeddings(name), self._known)

    def words(self) -> Words:
        spoken = {value: said for values in self._kinds.values() for value, said in self._spoken(values).items()}
        concepts = [*self._concepts, *self._halves, *self._needs.selections]
        rules = self.rules(self._needs) if self._needs.rules else None
        names = concepts, self._kinds, self._relations.names
        return Words(*names, spoken=spoken, quantities=self._quantities, rules=rules, exclusive=False)

    def attributes(self, name: str) -> list[str]:
        return self._knowledge.attributes(name)

    def logits(self, points: Tensor, names: Sequence[str]) -> Tensor:
        """The log odds [objects, names] of words that have been seen, before the prior for a scene's size."""
        columns, distinct, cells = dict[Hashable, int](), list[Embedding](), list[tuple[int, int]]()
        for place, name in enumerate(names):
            for key, embedding, is_against in self._known.cached(evidence, self._knowledge, self._known, name):
                if key not in columns:
                    columns[key] = len(distinct)
                    distinct.append(embedding)
                cells.append((columns[key], 2 * place + is_against))
        table = self._learner.logits(points, distinct, self._known) if distinct else points[:, :0]
        sources, targets = torch.tensor(cells, dtype=torch.long, device=points.device).reshape(-1, 2).T
        best = table.new_full((len(points), 2 * len(names)), -torch.inf)
        best.scatter_reduce_(1, targets.expand(len(points), -1), table[:, sources], "amax")
        own, kinds = best[:, ::2], best[:, 1::2]
        if not any(name.startswith(NO_FURTHER) for name in names):
            return own
        # A child who is as likely a boy is left no chance of being just a child.
        remainder = complement((logsigmoid(kinds) - logsigmoid(own)).clamp(max=LEAST_LEAD))
        return (own + remainder).minimum(-kinds)

    def choose(self, points: Tensor, logits: Tensor, names: Sequence[str]) -> Tensor:
        """The probabilities [objects, names] if at most one of the words holds, from their `logits` with the prior."""
        places = {name: place for place, name in enumerate(names)}
        distinct = self._distinct(names[::-1])  # of two names for one thing, the first gets all
        columns, chances = [places[name] for name in distinct], torch.zeros_like(logits)
        words = [*map(self._number, distinct)]
        chances[:, columns] = self._learner.choose(logits[:, columns], points, words, self._known)
        return chances

    def upper_bound(self, name: str) -> UpperBound:
        return self._learner.upper_bound(self._embeddings(name), self._known)

    def priors(self, sizes: np.ndarray) -> np.ndarray:
        """[scenes]: what is added to the log odds of each one's objects."""
        by_size = [self._learner.scene_prior(size or 1) for size in range(sizes.max(initial=0) + 1)]
        return np.array(by_size, np.float32)[sizes]

    def scores(self, tape: Tape, scenes: Sequence[PictureScene] | Seen) -> tuple[Tensor, Tensor]:
        """Log probabilities [concepts, objects] and [relations, pairs]."""
        words, sizes = tape.words, tape.scene_sizes
        seen = scenes if isinstance(scenes, Seen) else Seen.of(scenes, self._model)
        concepts = self._concept_scores(words, seen)
        relations = concepts.new_empty(len(words.relations), tape.pair_count)  # no instruction reads the other rows
        for row in needs_of(tape).relations:
            relations[row] = self.scored([*words.relations][row], seen, *pair_members(sizes))
        return concepts, relations

    def facts(self, tape: Tape, scenes: Sequence[PictureScene] | Seen) -> tuple[World, Stated]:
        """All that `running.answer` needs: the `scores`, and the boxes' quantities."""
        seen = scenes if isinstance(scenes, Seen) else Seen.of(scenes, self._model)
        return World.given(*self.scores(tape, seen)), Stated(quantities=self.quantities(seen), tolerance=TOLERANCE)

    def likeliest_world(self, scene: PictureScene) -> LikeliestWorld:
        words, seen, size = self.words(), Seen.of([scene], self._model), len(scene)
        chances = self._concept_scores(words, seen).exp().numpy(force=True)

        def pairs(relation: str) -> np.ndarray:
            return self.scored(relation, seen, *pair_members(seen.sizes)).exp().numpy(force=True).reshape(size, size)

        def values(attribute: str) -> list[Any]:
            if not (own := words.kinds.get(attribute)):
                return [*measured(attribute, seen.boxes).tolist()]
            return [own[place] for place in chances[[words.concepts[value] for value in own]].argmax(0)]

        return LikeliestWorld(size, lambda concept: chances[words.concepts[concept]], pairs, values)

    def _concept_scores(self, words: Words, seen: Seen) -> Tensor:
        sizes, unseen = seen.sizes, {*self._halves, *self._needs.selections}
        names = [name for name in words.concepts if name not in unseen]  # the others come last
        logits = self._scene_logits(seen, names, seen.points.new_tensor(self.priors(sizes).repeat(sizes)))
        for hypernym, nouns in self._kinds.items() if seen.wholes is not None else ():
            if nouns[0].startswith(NO_FURTHER):
                columns = [words.concepts[noun] for noun in nouns]
                forms = self._known.cached(own_forms, self._knowledge, self._known, tuple(nouns))
                context = None if hypernym == NOUNS else seen.wholes  # or a cup beside a dog would be a dog
                logits[:, columns] = self._learner.among_nouns(logits[:, columns], seen.points, context, forms)
        others = (self._unseen_logits(name, seen) for name in [*words.concepts][len(names) :])
        return logsigmoid(torch.cat([logits, *(logits.new_tensor(column)[:, None] for column in others)], 1).T)

    def _unseen_logits(self, name: str, seen: Seen) -> np.ndarray:
        """[objects], for a half of the picture or a definition's selection."""
        if name in self._halves:
            return half_logits(self._halves[name], seen.boxes, seen.frames)
        selection, inner = self._needs.selections[name], Grounding(self._knowledge, self._model, self._known)
        inner.include(selection)
        chances = selections.members(selection, inner.words(), seen.sizes, lambda tape: inner.facts(tape, seen))
        return torch.from_numpy(chances).logit().clamp(NEVER, -NEVER).numpy()

    def related(self, relation: str, seen: Seen, anchors: np.ndarray, others: np.ndarray) -> Tensor:
        """For a search's bounds: as `scored`, but a relation that rules derive may hold of any pair."""
        if self.book.derives(Use(Sort.RELATION, relation)):
            return seen.points.new_zeros(len(anchors))
        return self.scored(relation, seen, anchors, others)

    def scored(self, relation: str, seen: Seen, anchors: np.ndarray, others: np.ndarray) -> Tensor:
        """Log probabilities [pairs], under a relation or the sameness of an attribute that was included."""
        values = next((values for kind, values in self._kinds.items() if sameness(kind) == relation), None)
        if values is None:
            return self._relations.scores(relation, seen, anchors, others)
        pairs = torch.from_numpy(np.stack([anchors, others])).to(seen.points.device)
        logits = self._scene_logits(seen, values, seen.points.new_zeros(len(seen.points)))
        if any(map(self._has_function, values)):
            same = both_same(logits.softmax(-1), pairs)
        else:
            vectors = self._known.vectors([self._embeddings(value)[0] for value in values])
            same = self._learner.same_value(logits, seen.points, vectors, pairs)
        return same.log().clamp(NEVER, 0)

    def _scene_logits(self, seen: Seen, names: Sequence[str], priors: Tensor) -> Tensor:
        """[objects, names]: `logits` with the `priors` [objects], and what functions give, which needs no prior."""
        logits = self._word_logits(seen, names, priors)
        if self._model.has_regions and (spare := is_spare(seen.points).numpy(force=True)).any():
            spare[seen.prominent] = False  # "this" gives way to nothing
            for column, name in enumerate(names):
                if not name.startswith(NO_FURTHER) and self._claims(name):
                    logits[:, column] = without_repeats(logits[:, column], seen, spare)
        return logits

    def _claims_regions(self, name: str) -> bool:
        """Nouns do, and so does what is said of a whole picture, such as raining."""
        if self._has_function(name) or not self._embeddings(name) or self._number(name) in self._known.graph.adjectives:
            return False
        return open_words.word_class(name) in ("noun", None) or open_words.is_place(name)

    def _word_logits(self, seen: Seen, names: Sequence[str], priors: Tensor) -> Tensor:
        if not any(map(self._has_function, names)):
            return self.logits(seen.points, names) + priors[:, None]
        logits = seen.points.new_full((len(priors), len(names)), NEVER)
        words = [bare(name) for name in names]
        learned = [column for column, word in enumerate(words) if self._embeddings(word)]
        scored = [words[column] if self._has_function(words[column]) else names[column] for column in learned]
        logits[:, learned] = self.logits(seen.points, scored) + priors[:, None]
        for column, (name, word) in enumerate(zip(names, words, strict=True)):
            if own := self._functions.get(word):
                computed = log_odds(run_function(own, self._model.functions.concept(own), logits, seen.boxes))
                kinds = logits[:, column]  # its seen kinds count for it, and against its being none of them
                logits[:, column] = computed.maximum(kinds) if name == word else computed.minimum(-kinds)
        return logits

    def _is_recognisable(self, name: str) -> bool:
        """Raises if the word is computed by a function that was not given."""
        if self._has_function(name):
            self._model.functions.concept(self._functions[name])
            return True
        return bool(self._embeddings(name))

    def _spoken(self, values: Sequence[str]) -> dict[str, str]:
        """A word that goes by its IRI is answered by its main name, unless another possible answer has that too."""
        names = [bare(value) for value in values]
        labels = [self._knowledge.labels_of(self._number(name))[0] if ":" in name else name for name in names]
        uses = Counter(labels)
        return {v: label if uses[label] == 1 else name for v, name, label in zip(values, names, labels, strict=True)}

    def _include_nouns(self, hypernym: str) -> None:
        """The hypernym's kinds, or all nouns. They compete as an attribute's values do."""
        if hypernym not in self._kinds:
            if not (names := self._distinct(self._known.cached(nouns_under, self._knowledge, self._known, hypernym))):
                missing = f'No kind of "{hypernym}"' if hypernym else "No noun"
                raise BlicketError(f"{missing} has been seen yet. Teach one from a picture.")
            self._kinds[hypernym] = [no_further(hypernym, name) for name in names]

    def _distinct(self, names: Sequence[str]) -> list[str]:
        """Of the names for one thing, the last: it is the user's own."""
        if not self._learner.reuses_embeddings:
            return [*names]
        meanings = [frozenset(row.vector.tobytes() for row in self._own_embeddings(name)) or name for name in names]
        return [*dict(zip(meanings, names, strict=True)).values()]

    def _own_embeddings(self, name: str) -> Sequence[Embedding]:
        """Those of its kinds stand in only where it has none."""
        embeddings, concept = self._embeddings(name), self._number(name)
        return [embedding for embedding in embeddings if embedding.concept == concept] or embeddings

    def _number(self, name: str) -> int:
        return self._known.cached(number_of, self._knowledge, name)


def _concepts(program: Program) -> list[str]:
    return [*dict.fromkeys(step.word for step in steps(program) if step.word and step.traits.word is Role.CONCEPT)]


AT_ONCE = 1024  # objects


class Matcher:
    """Good for one revision of the knowledge base."""

    def __init__(self, knowledge: KnowledgeBase, model: Model) -> None:
        self._knowledge, self._model = knowledge, model
        self._known = model.known_words(knowledge)

    def matches(self, word: str, objects: Sequence[int], features: Sequence[np.ndarray]) -> Iterator[Match | None]:
        """For each object. None if the word's only seen kinds are its equivalents."""
        own = self._knowledge.concept(word)
        embeddings = self._known.embeddings_of(own)
        is_own = np.array([embedding.concept == own for embedding in embeddings])
        for start in range(0, len(objects), AT_ONCE):
            points = self._model.embed(np.stack(features[start : start + AT_ONCE]))
            table = self._model.learner.logits(points, embeddings, self._known).numpy(force=True)
            for number, logits in zip(objects[start : start + AT_ONCE], table, strict=True):
                best = int(np.where(is_own, -np.inf, logits).argmax())
                kind, decides = self._knowledge.name(embeddings[best].concept), bool(logits[best] >= logits.max())
                yield None if is_own[best] else Match(word, number, kind, decides)
