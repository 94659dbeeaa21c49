"""What is likely of two words, where no fact settles it. It lives within one transaction.

By looks alone, a word without known kinds is a hypernym only of what looks just like it, and one fact about a part
tells next to nothing unless some words are also said to lack that part.

The model, and torch with it, is loaded only where there are names or embeddings to judge by.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from random import Random
from typing import TYPE_CHECKING, cast

import numpy as np

from blicket.common.lazy import importing, lazy_imports
from blicket.grammar import open_words
from blicket.grammar.programs import METACONCEPTS
from blicket.grammar.vocabulary import Role
from blicket.ontology.descriptions import decided
from blicket.ontology.evidence import ABSENT, AGAINST, FOR, OWN, Evidence
from blicket.ontology.facts import Relation
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

with lazy_imports(__name__):
    import networkx as nx

if TYPE_CHECKING:
    from torch import Tensor

    from blicket.learners.known import KnownWords
    from blicket.models.model import Model, NamedModel

MOST_KINDS = 16  # by which a word without pictures of its own is judged
UNLINKED = 0.1  # the chance of a link that the source of both words does not state: a presumption, not a measurement
# The operator was trained to compare with well-known words, and takes any two that have one example each for synonyms.
NEAR_ENOUGH = 3  # so beyond this rank in likeness, a taught word's chance falls with its rank
# Log odds for a hypernym: the range within which its own on a word's examples count, and what the lexicon's view adds.
FIT_RANGE, BY_NAME = (-5.0, 3.0), 4.0
MOST_EXAMPLES, STRANGERS = 500, 100  # pairs, of a user's own metaconcept

Prediction = tuple[float, tuple[str, ...]]
"""The probability of yes, and what it rests on."""
Leans = Mapping[str, float]
"""The factor of each operator's odds of yes. Training asks about all words, people about plausible ones."""


class Predictor:
    """`operators` are the metaconcepts that the model has one for."""

    def __init__(self, knowledge: KnowledgeBase, model: Callable[[], Model], operators: Leans) -> None:
        self._knowledge, self._model, self.operators = knowledge, model, operators
        self._comparisons = cache(self._compare)
        self._groups = cache(lambda metaconcept, word: self.evidence.groups(metaconcept, word))
        self._examples = cache(self._find_examples)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self._knowledge)

    @cached_property
    def name_operators(self) -> list[str]:
        """The metaconcepts that the model can judge from two English names."""
        return list(self._knowledge.model.settings().get("name_operators", ()))

    def verify(self, first: int, second: int, metaconcept: str) -> Prediction | None:
        first, second = map(self._knowledge.meant, (first, second))
        if metaconcept not in METACONCEPTS:
            return self._by_examples(first, second, metaconcept)
        silence = self._by_silence(first, second, metaconcept)
        if not self.may_judge(first, second, metaconcept):
            return silence or self._by_names(first, second, metaconcept)
        return self._by_names(first, second, metaconcept) or self._by_looks(first, second, metaconcept) or silence

    def may_judge(self, first: int, second: int, metaconcept: str) -> bool:
        """Whether looks may judge. Calibrated on taught words, they would take the model's cat for its dog."""
        if not self._are_given(first, second, metaconcept):
            return True
        judged = [second] if metaconcept == "hypernym" else [first, second]
        return not {*self._knowledge.embeddings.learned()}.isdisjoint(self._knowledge.hierarchy.seen_under(judged))

    def _are_given(self, first: int, second: int, metaconcept: str) -> bool:
        """Whether models or ontologies brought both words and, for a question about kinds, placed them."""
        words = first, second
        if metaconcept == "meronym" or (metaconcept == "hypernym" and not all(map(self._is_placed, words))):
            return False
        return all(map(self._knowledge.givers, words))

    def _is_placed(self, word: int) -> bool:
        above, below = self._knowledge.facts.above, self._knowledge.facts.below
        return any(above(word, relation) or below(word, relation, most=1) for relation in Relation)

    def _by_silence(self, first: int, second: int, metaconcept: str) -> Prediction | None:
        """Whoever lists two words usually links them if one is a kind or a synonym of the other."""
        knowledge = self._knowledge
        is_one_source = knowledge.givers(first) & knowledge.givers(second)
        if metaconcept == "same_kind" or not (is_one_source and self._are_given(first, second, metaconcept)):
            return None
        source = "the model" if knowledge.is_bundled(first) and knowledge.is_bundled(second) else "one ontology"
        names = " and ".join(f'"{knowledge.name(word)}"' for word in sorted((first, second)))
        return UNLINKED, (f"{source} has both {names}, and does not link them so",)

    def _by_names(self, first: int, second: int, metaconcept: str) -> Prediction | None:
        if metaconcept not in self.name_operators:
            return None
        names = [name for word in (first, second) if (name := self._english_name(word))]
        if len(names) < 2:
            return None
        model = cast("NamedModel", self._model())
        examples = [self._knowledge.examples.features(word) for word in (first, second)]
        compared = f'the names "{names[0]}" and "{names[1]}" are compared'
        if metaconcept == "synonym" and any(examples):
            compared += ", with each other and with the examples"
        return model.judge_names(metaconcept, model.words(names, examples)), (compared,)

    def _english_name(self, word: int) -> str | None:
        """None for a made-up name, and for one to which a definition, a rule or a function gives another meaning."""
        knowledge = self._knowledge
        if knowledge.role(word) is not Role.CONCEPT or word in self._decided:
            return None
        return knowledge.name(word) if word < 0 else next(filter(_is_english, knowledge.labels_of(word)), None)

    @cached_property
    def _decided(self) -> set[int]:
        return {*decided(self._knowledge)}

    def _by_looks(self, first: int, second: int, metaconcept: str) -> Prediction | None:
        if metaconcept not in self.operators:
            return None
        if metaconcept in ("synonym", "same_kind"):  # either order must give one answer, so the newer word is judged
            ages = {word: np.flatnonzero(self.evidence.owners == word).max(initial=-1) for word in (first, second)}
            if min(ages.values()) < 0:
                return None
            first, second = sorted((first, second), key=ages.__getitem__)
        chance = self.chances(second, metaconcept, [first]).get(first)
        if chance is None:
            return None
        if metaconcept == "synonym" and not self._knowledge.embeddings.of(first, Origin.BUNDLED):
            chance *= min(1, NEAR_ENOUGH / self._rank(first, second))
        return chance, self._likenesses(second, metaconcept, first)

    def _rank(self, other: int, word: int) -> int:
        """1 if the word looks most like the other, 2 if one more word is nearer, and so on."""
        likeness, owners = self.likeness(word), self.evidence.owners
        return 1 + len({*owners[likeness > likeness[owners == other].max()].tolist()})

    def chances(self, word: int, metaconcept: str, others: Sequence[int], alone: bool = False) -> dict[int, float]:
        """That each of the others is its hypernym, its part and so on, if there is anything to judge by.

        With `alone`, the word is as its examples show it, and not as its stated relatives have shaped it.
        """
        groups = {other: self._groups_for(word, metaconcept, other) for other in others}
        witnesses = [FOR] if metaconcept == "meronym" else [OWN, FOR]
        groups = {other: own for other, own in groups.items() if np.isin(own, witnesses).any()}
        if not groups or not (seen := self.seen_as(word)):
            return {}
        table = np.stack([*groups.values()])
        logits = np.mean([self._model().judge(metaconcept, self._comparisons(kind, alone), table) for kind in seen], 0)
        logits = logits.astype(float) + np.log(self.operators[metaconcept])
        if metaconcept == "hypernym" and self._model().has_regions:
            logits += self._directly(word, [*groups], alone)
        return dict(zip(groups, (0.5 + 0.5 * np.tanh(logits / 2)).tolist(), strict=True))

    def _directly(self, word: int, parents: Sequence[int], alone: bool) -> np.ndarray:
        """[parents]: the log odds that the word's examples and its English name add to the operator's.

        A region also resembles what surrounds it, so by likeness alone a dog may be food.
        """
        knowledge, fits = self._knowledge, self.fits(word, parents)
        odds = np.clip([fits.get(parent, 0.0) for parent in parents], *FIT_RANGE)
        if not alone and (name := self._english_name(word)) and open_words.word_class(name) == "noun":
            broader, adjectives = open_words.broader(name), self._known.graph.adjectives
            odds += [BY_NAME * ((knowledge.name(parent) in broader) - (parent in adjectives)) for parent in parents]
        return odds

    def fits(self, word: int, others: Sequence[int]) -> dict[int, float]:
        """The mean log odds on the word's examples of those of the others that a model of regions knows untaught."""
        model, fits = self._model(), dict[int, float]()
        if not model.has_regions or (examples := self._known.examples(word)) is None:
            return fits
        for other in others:
            own = (one for one in self._known.embeddings_of(other) if one.origin is Origin.BUNDLED)
            if embeddings := [one for one in own if one.concept != word]:
                fits[other] = float(model.learner.logits(examples, embeddings, self._known).amax(1).mean())
        return fits

    @cached_property
    def _known(self) -> KnownWords:
        return self._knowledge.shared(self._model().known_words)

    def unprompted(self, chance: float, metaconcept: str) -> float:
        """What one of `chances` would be if nobody had thought the pair worth asking about."""
        return chance / (chance + self.operators[metaconcept] * (1 - chance))

    def seen_as(self, word: int) -> list[int]:
        """The word, if it has an embedding, or else some of its kinds that have."""
        owners = self.evidence.owners
        return [word] if word in owners else [*dict.fromkeys(owners[self.evidence.under(word)].tolist())][:MOST_KINDS]

    def likeness(self, word: int, alone: bool = False) -> np.ndarray:
        """[embeddings]"""
        tables = [self._comparisons(kind, alone)[..., 0].amax(0).cpu().numpy() for kind in self.seen_as(word)]
        return np.where(self.evidence.under(word), -np.inf, np.mean(tables, 0))

    def _groups_for(self, word: int, metaconcept: str, other: int) -> np.ndarray:
        return np.where(self.evidence.under(word), ABSENT, self._groups(metaconcept, other))

    def _likenesses(self, word: int, metaconcept: str, other: int) -> tuple[str, ...]:
        """The word that it is most like, and how that one stands to the other word."""
        groups, likeness = self._groups_for(word, metaconcept, other), self.likeness(word)
        if metaconcept == "meronym":
            likeness[~np.isin(groups, [FOR, AGAINST])] = -np.inf
        row = likeness.argmax()
        name, nearest, target = map(self._knowledge.name, (word, int(self.evidence.owners[row]), other))
        if metaconcept == "meronym":
            has = "has" if groups[row] == FOR else "lacks"
            return (f'of the words with a fact about "{target}", "{name}" is nearest to "{nearest}", which {has} it',)
        standing = f', which falls under "{target}"' if metaconcept == "hypernym" else f', a sibling of "{target}"'
        return (f'"{name}" looks most like "{nearest}"{standing * int(groups[row] == FOR)}',)

    def _compare(self, word: int, alone: bool) -> Tensor:
        """[forms, embeddings, channels]"""
        rows = [self.evidence.embeddings[row] for row in np.flatnonzero(self.evidence.owners == word)]
        forms = [row.vector for row in rows if not alone or row.origin is Origin.BUNDLED]
        if len(forms) < len(rows):
            examples = np.stack(self._knowledge.examples.features(word))
            forms += [*self._model().learn(examples, nx.DiGraph({word: {}}, concept=word))]
        return self._model().compare(np.stack(forms), self._vectors)

    @cached_property
    def _vectors(self) -> np.ndarray:
        return np.stack([row.vector for row in self.evidence.embeddings])

    def _by_examples(self, first: int, second: int, metaconcept: str) -> Prediction | None:
        if not ({first, second} <= self._first_forms.keys() and (examples := self._examples(metaconcept))):
            return None
        with importing:
            from blicket.learners.operators import from_examples

        chance = from_examples(*examples[:2], self._pairs([(first, second)])[0])
        return chance, (f'the pair is compared with {examples[2]} examples of "{metaconcept}"',)

    def _find_examples(self, metaconcept: str) -> tuple[Tensor, Tensor, int] | None:
        """Their channels, their answers, and how many were stated. With no denial, other pairs stand in."""
        seen, draw = self._first_forms, Random(0)
        stated = [(a, b, holds) for a, b, holds in self._knowledge.links.examples(metaconcept) if {a, b} <= seen.keys()]
        pairs = {(a, b): bool(holds) for a, b, holds in draw.sample(stated, min(len(stated), MOST_EXAMPLES))}
        count, words = len(pairs), [*seen]
        if all(pairs.values()):
            strangers = ((draw.choice(words), draw.choice(words)) for _ in range(STRANGERS))
            pairs = {(a, b): False for a, b in strangers if a != b and (b, a) not in pairs} | pairs
        if len({*pairs.values()}) < 2:
            return None
        channels = self._pairs([*pairs])
        return channels, channels.new_tensor([*pairs.values()]).bool(), count

    def _pairs(self, pairs: Sequence[tuple[int, int]]) -> Tensor:
        """[pairs, channels]: g2, and g1 both ways."""
        with importing:
            import torch

        forms, compare = self._first_forms, self._model().compare
        return torch.stack([compare(*np.stack([forms[a], forms[b]])[:, None])[0, 0, :3] for a, b in pairs])

    @cached_property
    def _first_forms(self) -> dict[int, np.ndarray]:
        return {row.concept: row.vector for row in reversed(self._knowledge.embeddings.all())}


def _is_english(label: str) -> bool:
    """Whether the lexicon has it. It need not name something visible, as "moisture" does not."""
    return bool(open_words.word_class(label) or open_words.entry(label))
