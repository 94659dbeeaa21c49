"""Each picture's most specific confident concept. It lives within one transaction."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from blicket.collection.classification import Classified
from blicket.collection.query import Run
from blicket.collection.shards import Shard
from blicket.errors import BlicketError, MissingPart, attempt
from blicket.grammar.names import fold
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.tokens import check_text
from blicket.grammar.vocabulary import Role
from blicket.models.model import Model
from blicket.ontology.chains import Chains
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.descriptions import decided, is_judged_by_appearance
from blicket.ontology.examples import LABELLED
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase
from blicket.perception.encoders.region_features import traits_of
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.relation_scores import Seen

TAUGHT = "taught"
ARTICLES = ("a", "an", "the")


class Group(NamedTuple):
    """Seen words that compete for an object: the nouns, or the values of one attribute."""

    places: list[int]
    outsiders: list[int]
    """Taught concepts that were not asked for. What they win is "none of these"."""


class Candidates(NamedTuple):
    """Words go by their places in `concepts`: the seen ones, the defined ones, and then mere hypernyms of either."""

    concepts: list[int]
    groups: list[Group]
    definitions: dict[int, Program]
    under: np.ndarray
    """[kinds, hypernyms]: whether whatever is the one is the other."""
    rivals: set[int]
    """The hypernyms that compete with their kinds, and win what is none of those: "shirt" beside "t-shirt"."""
    are_nouns: bool
    """Whether all are nouns that are known by their looks, so that a whole picture can be one."""

    @property
    def chosen(self) -> list[int]:
        """Without the mere hypernyms."""
        return self.concepts[: sum(len(group.places) for group in self.groups) + len(self.definitions)]


def concept_named(knowledge: KnowledgeBase, text: str, role: Role = Role.ANY) -> int:
    """From "wug", "a wug" or "Wugs". A synonym gives the word that it stands for."""
    check_text(text)
    first, _, rest = text.strip().partition(" ")
    if not knowledge.matches(text):
        text = (rest if rest and first.lower() in ARTICLES else text).strip(' "“”.?')
    return knowledge.meant(knowledge.concept(knowledge.resolve(text, role)))


def candidates(knowledge: KnowledgeBase, model: Model, grounding: Grounding, among: Sequence[str]) -> Candidates:
    """`grounding` is told the words that the definitions need."""
    chains, around = Chains(knowledge), Neighbourhoods(knowledge)
    above = cache(lambda concept: {*chains.hypernyms(concept)})

    def recognisable(concept: int) -> Program:
        program = expand(Program("Filter", (SCENE,), knowledge.name(concept)), meanings(knowledge))
        grounding.include(program)
        return program

    functions = knowledge.functions()
    defined = [word for word in decided(knowledge) if knowledge.meant(word) == word]
    outcomes = {word: attempt(recognisable, word) for word in defined}
    usable = {word for word, outcome in outcomes.items() if isinstance(outcome, Program | MissingPart)}
    described = [word for word in knowledge.defined() if is_judged_by_appearance(knowledge, word)]
    names, known = [*_names(knowledge, among)], model.known_words(knowledge)
    words, listed = set[int](), set[int]()
    for name in (knowledge.noun_named(name, beside=names) for name in names):
        if fold(name) == TAUGHT:
            found = {
                *knowledge.examples.taught(),
                *usable - functions.keys(),
                *described,
            }
            problem = (
                "No word has been taught from pictures or defined yet. Teach one, or name the words to sort among."
            )
        elif knowledge.role(root := concept_named(knowledge, name)) is Role.ATTRIBUTE:
            values = around.values(root)
            found = {*knowledge.hierarchy.seen_under(values), *values & usable}
            problem = f'No value of "{knowledge.name(root)}" has been seen yet. Teach one from a picture.'
        else:
            listed.add(root)
            found = {
                *known.recognised_under(root, bundled=not names[1:]),
                *(word for word in (*usable, *described) if root in above(word)),
            }
            problem = str(
                outcomes.get(root, f'No "{knowledge.name(root)}" has been seen yet. Teach it from a picture.')
            )
        if not found:
            raise BlicketError(problem)
        words |= found
    programs = {word: recognisable(word) for word in words & usable}  # raises if a function is missing

    # The newest first, so that of two words that fit alike, the user's own is given.
    seen, defined = sorted(words - programs.keys(), reverse=True), sorted(words & programs.keys(), reverse=True)
    concepts = [*seen, *defined, *sorted(set().union(*map(above, words)) - words)]
    places, under = {concept: place for place, concept in enumerate(concepts)}, np.zeros((len(concepts),) * 2, bool)
    for place, concept in enumerate(concepts):
        under[place, [places[hypernym] for hypernym in above(concept)]] = True

    has_names = knowledge.open_vocabulary() is not None
    properties = around.adjectives if has_names else around.properties

    def attribute(concept: int) -> int | None:
        """A number for the property that it describes, named or not. None for a noun."""
        value = min(around.lineage(concept) & properties, default=None)
        return value and min({value, *around.covalues(value)})

    groups: dict[int | None, Group] = {}
    for concept in seen:
        groups.setdefault(attribute(concept), Group([], [])).places.append(places[concept])
    if others := {*knowledge.examples.taught()} - words:
        for concept in sorted(others.difference(*map(around.companions, seen))):
            groups.get(attribute(concept), Group([], [])).outsiders.append(concept)
    rivals = {places[word] for word in seen if has_names and ((names[1:] and word in listed) or word in known.taught)}
    definitions = {places[word]: programs[word] for word in defined}
    return Candidates(concepts, [*groups.values()], definitions, under, rivals, [*groups] == [None] and not defined)


def _names(knowledge: KnowledgeBase, among: Sequence[str]) -> Iterator[str]:
    """Commas part several names, unless they are in one."""
    if not among or not all(isinstance(text, str) and fold(text.replace(",", "")) for text in among):
        raise BlicketError(f'Name the words to sort among, or "{TAUGHT}" for all of your own.')
    for text in among:
        check_text(text)
        yield from [text] if knowledge.matches(text) else filter(None, map(str.strip, text.split(",")))


# With no threshold, a word is confident if it is LEAD times as likely as the runner-up and has LEAST_SHARE of the
# probability that any word holds, or if it has SURE_SHARE of that.
LEAD, LEAST_SHARE, SURE_SHARE = 1.1, 1 / 3, 0.525
MOST_OBJECTS, MOST_CELLS = 2**13, 2**22  # at once; a cell is an object's probability for one word


class Classifier:
    def __init__(self, knowledge: KnowledgeBase, model: Model, among: Sequence[str], threshold: float | None) -> None:
        self._knowledge, self._model, self._threshold = knowledge, model, threshold
        self._grounding = Grounding(knowledge, model)
        self.words = words = candidates(knowledge, model, self._grounding, among)
        self.names = [*map(knowledge.name, words.concepts)]
        self._taught_pictures = knowledge.examples.pictures(words.concepts, holds=True)
        self._is_kind_of = words.under & ~words.under.T
        self._kinds = self._is_kind_of[:, self._is_kind_of.any(0)].astype(np.float32), self._is_kind_of.any(0)

    def classify(self, folder: Path, shard: Shard) -> Iterator[Classified]:
        runs = shard.starts[:-1] // min(MOST_OBJECTS, MOST_CELLS // len(self.names))
        for run in np.unique(runs):
            yield from self._classify(folder, shard.view(np.flatnonzero(runs == run)))

    def _classify(self, folder: Path, shard: Shard) -> Iterator[Classified]:
        """A picture's answer is its prominent object's. If it is none of the words, the surest other one does."""
        shard, mains = self._subjects(shard)
        for row, main in self._labelled(shard, mains):
            mains[row] = main
        sizes, prominent = shard.pictures["objects"], np.zeros(len(shard.boxes), bool)
        prominent[mains[sizes > 0]] = True
        defined, approximations = self._defined(shard)
        # The prominent object is what the picture is of. Any other is one of a crowd.
        crowds, owners = np.where(prominent, 1, sizes.repeat(sizes)), np.arange(len(shard)).repeat(sizes)
        choices, (chances, totals) = np.full(len(owners), -1), np.zeros((2, len(owners)))
        for turn in prominent, ~prominent:  # the others are scored only where the prominent one has no word
            objects = np.flatnonzero(turn & (chances[mains[owners]] == 0))
            if len(objects):
                members = [column[objects] for column in defined]
                table, totals[objects] = self._probabilities(shard.features[objects], crowds[objects], members)
                choices[objects] = best = self._choose(table, totals[objects])
                chances[objects] = np.where(best >= 0, table[np.arange(len(table)), best], 0)

        places = zip(shard.starts[:-1].tolist(), shard.starts[1:].tolist(), mains.tolist(), strict=True)
        for row, ((start, end, main), size) in enumerate(zip(places, shard.pictures["size"].tolist(), strict=True)):
            classified = partial(Classified, str(folder / shard.names[row]), approximation=approximations.get(row))
            if not chances[start:end].any():
                yield classified(None, 1 - float(totals[start:end].max(initial=0)), None, tuple(size))
                continue
            chosen = main if chances[main] else start + int(chances[start:end].argmax())
            concept, box = self.names[choices[chosen]], tuple(shard.boxes[chosen].tolist())
            yield classified(concept, float(chances[chosen]), box, tuple(size))

    def _subjects(self, shard: Shard) -> tuple[Shard, np.ndarray]:
        """The regions that count, and each picture's main one. Among nouns, a photograph goes by the whole of it."""
        if not shard.pictures["spare"].any():
            return shard, shard.starts[:-1] + shard.pictures["prominent"]
        by_whole = self._model.has_regions and self.words.are_nouns
        shard = shard.only(np.logical_and(traits_of(shard.features).whole, by_whole))
        mains, with_whole = shard.starts[:-1] + shard.pictures["prominent"], np.flatnonzero(shard.pictures["spare"])
        photographs = with_whole[traits_of(shard.features[mains[with_whole]]).searched > 0]
        mains[photographs] = shard.starts[1:][photographs] - 1
        return shard, mains

    def _labelled(self, shard: Shard, mains: np.ndarray) -> Iterator[tuple[int, int]]:
        """The pictures in which the user gave one of the words to another object than the main one, and that object."""
        for row in range(len(shard)) if self._taught_pictures else ():
            if (picture_hash := shard.picture_hash(row)) in self._taught_pictures:
                stored = self._knowledge.examples.in_picture(picture_hash)
                labels = (one for one in stored if one.holds and one.lesson.startswith(LABELLED))
                boxes = {one.box for one in labels if one.concept in self.words.concepts}
                places = [place for place in range(*shard.starts[row : row + 2]) if (*shard.boxes[place],) in boxes]
                if places and mains[row] not in places:
                    yield row, places[0]

    def _probabilities(
        self, features: np.ndarray, crowds: np.ndarray, defined: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """[objects, words], and [objects] that any of them holds."""
        under = self.words.under
        table, totals = np.zeros((len(features), len(self.names))), np.zeros(len(features))
        own: dict[int, np.ndarray] = {}
        points = self._model.embed(features)
        priors = points.new_tensor(self._grounding.priors(crowds))
        for group in self.words.groups:
            places = np.array(group.places)
            is_leaf = ~self._is_kind_of[np.ix_(places, places)].any(0) | np.isin(places, [*self.words.rivals])
            chances = self._group_probabilities(group, is_leaf, points, priors)
            leaves, shares = places[is_leaf], chances[:, is_leaf]
            above = under[leaves].sum(0) > 1
            table[:, above] = np.maximum(table[:, above], shares @ under[np.ix_(leaves, above)])
            totals = np.maximum(totals, shares.sum(-1))
            own.update(zip(places.tolist(), chances.T, strict=True))
        own.update(zip(self.words.definitions, defined, strict=True))
        for place, chances in own.items():  # a hypernym is never less likely than a kind of it
            table[:, under[place]] = np.maximum(table[:, under[place]], chances[:, None])
        return table.clip(max=1), np.maximum(totals, table.max(-1)).clip(max=1)

    def _group_probabilities(self, group: Group, is_leaf: np.ndarray, points: Tensor, priors: Tensor) -> np.ndarray:
        """[objects, places]. The leaves and the outsiders exclude each other, so the learner chooses among them.

        A hypernym has what `ask` gives it, less the share of those of them that are not its kinds. The default learner
        for photographs gives several words together better odds than `ask` does, since people sort pictures among
        words that the pictures show.
        """
        names = [*(self.names[place] for place in group.places), *map(self._knowledge.name, group.outsiders)]
        logits = self._grounding.logits(points, names) + priors[:, None]
        rivals = [*np.flatnonzero(is_leaf).tolist(), *range(len(is_leaf), len(names))]
        chosen = self._grounding.choose(points, logits[:, rivals], [names[place] for place in rivals])
        chances = logits.sigmoid().numpy(force=True).astype(float)
        chances[:, rivals] = chosen.numpy(force=True)
        hypernyms = np.flatnonzero(~is_leaf)
        is_kind = np.pad(self._is_kind_of[np.ix_(group.places, group.places)], [(0, len(group.outsiders)), (0, 0)])
        chances[:, hypernyms] *= (1 - chances[:, rivals] @ ~is_kind[rivals][:, hypernyms]).clip(min=0)
        return chances[:, : len(is_leaf)]

    def _defined(self, shard: Shard) -> tuple[list[np.ndarray], dict[int, str]]:
        """[objects] for each defined word, and `Run.approximations`. They run on whole scenes, for their relations."""
        members, approximations = list[np.ndarray](), dict[int, str]()
        if not (self.words.definitions and len(shard.boxes)):
            return members, approximations
        seen = Seen.of([shard.scene(row, self._model.fingerprint) for row in range(len(shard))], self._model)
        for program in self.words.definitions.values():
            grounding = Grounding(self._knowledge, self._model)
            grounding.include(program)
            members.append((run := Run(program, grounding, seen)).members(program))
            approximations |= run.approximations
        return members, approximations

    def _choose(self, table: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """[objects]: the likeliest confident word that has no confident kind, or -1."""
        kinds, hypernyms = self._kinds
        shares = np.where(hypernyms, 0, table)
        for place in self.words.rivals.intersection(np.flatnonzero(hypernyms)):
            shares[:, place] = table[:, place] - table[:, self._is_kind_of[:, place]].max(-1)
        threshold = _default_threshold(shares, totals) if self._threshold is None else self._threshold
        confident = (table >= threshold) & (table > 0)
        confident[:, hypernyms] &= confident.astype(np.float32) @ kinds == 0
        choices = np.where(confident, table, 0).argmax(-1)
        if self._threshold is not None:
            return np.where(confident.any(-1), choices, -1)
        # If the likeliest words are close and have no hypernym in common, the first is better than none.
        choices = np.where(confident.any(-1), choices, shares.argmax(-1))
        return np.where(totals >= 0.5, choices, -1)


def _default_threshold(table: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """[objects, 1]: the least probability of a confident word."""
    second = np.partition(np.pad(table, [(0, 0), (0, 1)]), -2)[:, -2]
    return np.asarray((LEAD * second).clip(LEAST_SHARE * totals, SURE_SHARE * totals)[:, None])
