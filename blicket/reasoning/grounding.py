"""The stage between the measure and the tape: how surely a knowledge base's words hold of seen objects."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.answers.explanation import Match
from blicket.engine.scene import PictureScene
from blicket.engine.segments import log_odds, pair_members
from blicket.engine.tape import Tape
from blicket.engine.words import NOUNS, Words
from blicket.engine.world import NEVER
from blicket.errors import BlicketError, UnseenWord
from blicket.grammar import open_words
from blicket.grammar.operations import sameness
from blicket.grammar.programs import Program, steps
from blicket.grammar.vocabulary import Role
from blicket.learners.known import KnownWords
from blicket.learners.learner import UpperBound, both_same
from blicket.learners.named_forms import is_spare
from blicket.models.model import Model
from blicket.ontology.knowledge import Embedding, KnowledgeBase
from blicket.reasoning.relation_scores import Relations, Seen, run_function
from blicket.reasoning.spare_regions import claimed, without_repeats

NO_FURTHER = "\0"  # before a noun: what it names and none of its kinds does. No word can be spelt so.


class Grounding:
    """Gathers the words of some programs, then scores them. Use it within transactions, until something changes."""

    def __init__(self, knowledge: KnowledgeBase, model: Model, known: KnownWords | None = None) -> None:
        self._knowledge, self._model = knowledge, model
        self._learner, self._known = model.learner, known or model.known_words(knowledge)
        self._relations = Relations(knowledge, model)
        self._functions = {knowledge.name(concept): name for concept, name in knowledge.functions().items()}
        self._concepts: dict[str, None] = {}
        self._kinds: dict[str, list[str]] = {}
        self._claims = cache(self._claims_regions)
        self._embeddings = cache(lambda name: self._known.embeddings_of(self._number(name)))

    def include(self, program: Program) -> None:
        """Raises if a word of the program cannot be recognised."""
        for step in steps(program):
            word, role = step.word or "", step.traits.word
            if step.traits.gives_noun and not word:
                self._include_nouns(NOUNS, self._nouns, "No noun has been seen yet.")
            elif step.traits.gives_noun:
                concept = self._number(word)
                kinds = {embedding.concept for embedding in self._embeddings(word)}
                kinds |= self._knowledge.functions().keys() & self._knowledge.defined_kinds(concept)
                self._include_nouns(word, kinds - {concept}, f'No kind of "{word}" has been seen yet.')
            elif role is Role.CONCEPT:
                if not self._is_recognisable(word):
                    message = f'"{word}" is a known word, but none has been seen yet. Teach it from a picture.'
                    raise UnseenWord(message, word)
                self._concepts[word] = None
            elif role is Role.RELATION:
                self._relations.require(word)
            elif role is Role.ATTRIBUTE and word not in self._kinds:
                values = map(self._knowledge.name, sorted(self._known.graph.values(self._number(word))))
                if not (seen := [value for value in values if self._is_recognisable(value)]):
                    raise BlicketError(f'No value of "{word}" has been seen yet. Teach one from a picture.')
                self._kinds[word] = self._distinct(seen)

    def is_computed(self, name: str) -> bool:
        """Whether a function of the boxes decides the word. Then `logits` and `upper_bound` do not apply."""
        return name.removeprefix(NO_FURTHER) in self._functions

    def kept(self, program: Program, seen: Seen) -> np.ndarray:
        """[regions]: the objects, and the spare regions that the included program's words claim."""
        names = [*filter(self._claims, _concepts(program))]
        logits = self._scene_logits(seen, names, seen.points.new_zeros(len(seen.points)))
        return ~is_spare(seen.points).numpy(force=True) | claimed(logits, seen)

    def narrowed(self, program: Program, scene: PictureScene) -> PictureScene:
        """The scene that the program runs on. Raises as `include` does."""
        if not (scene.spare and self._model.has_regions):
            return scene
        self.include(program)
        regions = scene.with_spare()
        kept = np.flatnonzero(self.kept(program, Seen.of([regions], self._model))).tolist()
        if len(kept) == len(scene):
            return scene
        # In "What room is this?" and "Is it day or night?", "this" is the whole picture.
        is_of_place = kept[-1] == len(regions) - 1 and all(map(open_words.is_place, _concepts(program)))
        return regions.only(kept, len(kept) - 1 if is_of_place else scene.prominent)

    def chance(self, name: str, scene: PictureScene, place: int) -> float:
        """That an included hypernym holds of one object. Only a model that knows names is calibrated to say no."""
        if self._knowledge.open_vocabulary() is None or self._functions:
            return 1.0
        return float(self.logits(self._model.embed(scene.features[[place]]), [name]).sigmoid())

    def rests_on(self, name: str) -> tuple[str, ...]:
        """What the word is recognised by: any of "examples", "detector" and "name"."""
        if self.is_computed(name):
            return ("function",)
        return self._learner.rests_on(self._embeddings(name), self._known)

    def words(self) -> Words:
        spoken = {value: said for values in self._kinds.values() for value, said in self._spoken(values).items()}
        return Words(self._concepts, self._kinds, self._relations.names, spoken=spoken)

    def attributes(self, name: str) -> list[str]:
        return self._knowledge.attributes(name)

    def logits(self, points: Tensor, names: Sequence[str]) -> Tensor:
        """The log odds [objects, names] of words that have been seen, before the prior for a scene's size."""
        columns: dict[tuple[int, str, bytes], int] = {}
        distinct, places = list[Embedding](), list[list[int]]()
        for name in names:
            places.append([])
            for embedding in self._embeddings(name.removeprefix(NO_FURTHER)):
                if (key := (*embedding[:2], embedding.vector.tobytes())) not in columns:
                    columns[key] = len(distinct)
                    distinct.append(embedding)
                places[-1].append(columns[key])
        table = self._learner.logits(points, distinct, self._known) if distinct else points[:, :0]
        logits = points.new_empty(len(points), len(names))
        for column, (word, own) in enumerate(zip(names, places, strict=True)):
            # Whatever is a kind of the concept counts for it, so a genus is never less likely than its species.
            if (name := word.removeprefix(NO_FURTHER)) == word:
                logits[:, column] = table[:, own].amax(-1)
            else:
                logits[:, column] = _no_further(table[:, own], self._embeddings(name), self._number(name))
        return logits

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
        logits = self._scene_logits(seen, [*words.concepts], seen.points.new_tensor(self.priors(sizes).repeat(sizes)))
        relations = logits.new_empty(len(words.relations), tape.pair_count)  # no instruction reads the other rows
        for row in tape.relations_used:
            relations[row] = self.related([*words.relations][row], seen, *pair_members(sizes))
        return logsigmoid(logits.T), relations

    def related(self, relation: str, seen: Seen, anchors: np.ndarray, others: np.ndarray) -> Tensor:
        """Log probabilities [pairs], under a relation or the sameness of an attribute that was included."""
        values = next((values for kind, values in self._kinds.items() if sameness(kind) == relation), None)
        if values is None:
            return self._relations.scores(relation, seen, anchors, others)
        pairs = torch.from_numpy(np.stack([anchors, others])).to(seen.points.device)
        logits = self._scene_logits(seen, values, seen.points.new_zeros(len(seen.points)))
        if any(map(self.is_computed, values)):
            same = both_same(logits.softmax(-1), pairs)
        else:
            vectors = self._known.vectors([self._embeddings(value)[0] for value in values])
            same = self._learner.same_value(logits, seen.points, vectors, pairs)
        return same.log().clamp(NEVER, 0)

    def _scene_logits(self, seen: Seen, names: Sequence[str], priors: Tensor) -> Tensor:
        """[objects, names]: `logits` with the `priors` [objects], and what functions give, which needs no prior."""
        logits = self._word_logits(seen, names, priors)
        if self._model.has_regions and (spare := is_spare(seen.points).numpy(force=True)).any():
            for column, name in enumerate(names):
                if not name.startswith(NO_FURTHER) and self._claims(name):
                    logits[:, column] = without_repeats(logits[:, column], seen, spare)
        return logits

    def _claims_regions(self, name: str) -> bool:
        """Nouns do, and so does what is said of a whole picture, such as raining."""
        if self.is_computed(name) or not self._embeddings(name) or self._number(name) in self._known.graph.adjectives:
            return False
        return open_words.word_class(name) in ("noun", None) or open_words.is_place(name)

    def _word_logits(self, seen: Seen, names: Sequence[str], priors: Tensor) -> Tensor:
        if not any(map(self.is_computed, names)):
            return self.logits(seen.points, names) + priors[:, None]
        logits = seen.points.new_full((len(priors), len(names)), NEVER)
        words = [name.removeprefix(NO_FURTHER) for name in names]
        learned = [column for column, word in enumerate(words) if self._embeddings(word)]
        scored = [words[column] if self.is_computed(words[column]) else names[column] for column in learned]
        logits[:, learned] = self.logits(seen.points, scored) + priors[:, None]
        for column, (name, word) in enumerate(zip(names, words, strict=True)):
            if own := self._functions.get(word):
                computed = log_odds(run_function(own, self._model.functions.concept(own), logits, seen.boxes))
                kinds = logits[:, column]  # its seen kinds count for it, and against its being none of them
                logits[:, column] = computed.maximum(kinds) if name == word else computed.minimum(-kinds)
        return logits

    def _is_recognisable(self, name: str) -> bool:
        """Raises if the word is computed by a function that was not given."""
        if self.is_computed(name):
            self._model.functions.concept(self._functions[name])
            return True
        return bool(self._embeddings(name))

    def _spoken(self, values: Sequence[str]) -> dict[str, str]:
        """A word that goes by its IRI is answered by its main name, unless another possible answer has that too."""
        names = [value.removeprefix(NO_FURTHER) for value in values]
        labels = [self._knowledge.labels_of(self._number(name))[0] if ":" in name else name for name in names]
        uses = Counter(labels)
        return {v: label if uses[label] == 1 else name for v, name, label in zip(values, names, labels, strict=True)}

    def _include_nouns(self, attribute: str, nouns: set[int], problem: str) -> None:
        """They compete as an attribute's values do."""
        if not nouns:
            raise BlicketError(f"{problem} Teach one from a picture.")
        if attribute not in self._kinds:
            names = self._distinct([*map(self._knowledge.name, sorted(nouns))])
            self._kinds[attribute] = [NO_FURTHER + name for name in names]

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

    @cached_property
    def _nouns(self) -> set[int]:
        """Those that have an embedding of their own."""
        return {embedding.concept for embedding in self._known.embeddings} - self._known.graph.adjectives

    def _number(self, name: str) -> int:
        return self._known.cached(_number_of, self._knowledge, name)


def _concepts(program: Program) -> list[str]:
    return [*dict.fromkeys(step.word for step in steps(program) if step.word and step.traits.word is Role.CONCEPT)]


def _number_of(knowledge: KnowledgeBase, name: str) -> int:
    return knowledge.concept(knowledge.resolve(name))


def _no_further(table: Tensor, embeddings: Sequence[Embedding], noun: int) -> Tensor:
    """[objects, embeddings] to [objects]: the log odds that a noun holds and none of its kinds does."""
    own = table.new_tensor([embedding.concept == noun for embedding in embeddings]).bool()
    return table[:, own].amax(-1, keepdim=True).where(own, -table).amin(-1)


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
