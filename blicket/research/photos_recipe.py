"""The recipe of `photos`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from blicket.common.display import status
from blicket.common.streams import read_json
from blicket.grammar import open_words
from blicket.learners.named_forms import BOXED, EVIDENCE, NamedForms, RegionSpace
from blicket.learners.named_learner import NamedLearner
from blicket.learners.named_training import Domain, Word, meta_train
from blicket.learners.naming import PERSON, Name, Sort
from blicket.models.folder import ModelFolder
from blicket.models.model import NamedModel, load_model, pack_heads
from blicket.ontology.facts import Relation
from blicket.perception.detectors.choice import DETR, SETTINGS
from blicket.perception.encoders.backbones import DINOV2_SMALL
from blicket.perception.encoders.region_features import CLASSES
from blicket.perception.encoders.tiles import SIGLIP
from blicket.perception.pretrained import fetch
from blicket.research.datasets.corpus import Region
from blicket.research.everyday import everyday_words
from blicket.research.name_fitting import (
    Loss,
    Names,
    fit_naming,
    fitted_nouns,
    fitted_values,
    of_objects,
    of_photographs,
)
from blicket.research.named_space import fit_region_space, new_learner
from blicket.research.photographs import UNLABELLED, Labelled, Photographs
from blicket.research.relations import learn_relations

STEPS = 1200
VIEWS = (0.1, 384), (0.0, 48)  # the whitening and the dimension of DINOv2's view and of the colours'
LEAST_PICTURES = 4  # for a word to be taught in episodes, or an adjective to be calibrated on
ASKED = 0.7  # log odds. The fit weighs all 80 classes alike, and people ask about the likelier ones.
RARE = 0.06  # of the photographs
# The weight of an object that is labelled with no value of an attribute. GQA leaves nearly all true qualities unsaid.
UNLABELLED_QUALITY = 0.045
DEBIAN_WORDNET = Path("/usr/share/wordnet")


class PhotosRecipe:
    """`without` is a domain that is left out of all training."""

    def __init__(self, data: Path, encoder: str = DINOV2_SMALL, without: str | None = None) -> None:
        self.everyday = everyday = everyday_words(data / "wordnet" if (data / "wordnet").is_dir() else DEBIAN_WORDNET)
        numbers = read_json(fetch(DETR) / "config.json")["label2id"]
        self._classes = {word: numbers[name] for name, word in everyday.classes.items()}
        self.settings = (
            NamedModel.named_settings(SETTINGS["detr+proposals"], encoder, None, False, self._classes)
            | everyday.settings
        )
        self.photographs = Photographs(data, self.settings, everyday)
        self._domains = {name: own for name, own in self.photographs.domains.items() if name != without}
        self._regions: list[Region] = [region for graph in self.photographs.graphs for region in graph.regions]
        self._tested = set(read_json(data / "gqa/knowledge/concept_split.json")["test"])
        self._values: dict[str, list[str]] = {}
        for value, relation, attribute in everyday.facts:
            if relation is Relation.VALUE_OF:
                self._values.setdefault(attribute, []).append(value)
        self._nouns = [word for word in everyday.words if word not in everyday.adjectives and word not in self._values]

    def train(self, steps: int | None, seed: int) -> ModelFolder:
        """Without its metaconcept operators."""
        torch.manual_seed(seed)
        steps = steps or STEPS
        learner = new_learner(self.space, self._names(sorted(self.everyday.adjectives)).texts)
        with status("Calibrating names"):
            fit_naming(learner, [*self._losses(learner)])
            learner.naming.lean(Sort.DETECTED, ASKED)
            embeddings = self._embeddings(learner)
        with status("Meta-training"):
            meta_train(learner, [*self._episodes(learner, embeddings)], steps, seed)
        with status("Learning relations"):
            looks = torch.nn.functional.pad(self._points[:, :-EVIDENCE], (0, EVIDENCE))
            relations, named = learn_relations(self.photographs.graphs, looks, max(1, steps // 12), seed)
        if relations:
            relations.looks.weight.data[:, -EVIDENCE:] = 0  # true boxes have no evidence, so those were never trained
        heads = pack_heads(projection=self.space, learner=learner, relations=relations)
        vectors = {word: rows.half().numpy() for word, rows in embeddings.items()}
        return ModelFolder(self.settings | named, heads, self.everyday.words, self.everyday.facts, vectors)

    @cached_property
    def space(self) -> RegionSpace:
        """Centred between objects and whole pictures, since words are about both."""
        boxed = np.concatenate([one.scene.features for one in self.photographs.boxed])
        names = np.array([region.name for region in self._regions])
        return fit_region_space(boxed, names, self.photographs.wholes, VIEWS, self._names(self._nouns).texts)

    def name(self, word: str) -> Name:
        everyday = self.everyday
        word_class = "adjective" if word in everyday.adjectives else "noun"
        is_place = word in everyday.places or open_words.is_place(word)
        name = Name.of(everyday.phrases.get(word, word), {}, word_class, is_place)
        if name.sort is Sort.PLACE and word not in everyday.places and word_class == "noun":  # the sky, snow
            name = name._replace(sort=Sort.NOUN)
        if name.sort is Sort.NOUN:
            name = name._replace(detected_as=self._classes.get(PERSON, 0))
        above = [word] if word in self._classes else sorted(self.photographs.lineage(word) & self._classes.keys())
        return name._replace(sort=Sort.KIND, detected_as=self._classes[above[0]]) if above else name

    def _names(self, words: Sequence[str], sort: Sort | None = None) -> Names:
        """With a `sort`, the words are the detector's classes. As plain nouns they have no evidence from it."""
        names = Names.of([*map(self.name, words)], SIGLIP)
        if sort is None:
            return names
        return Names(names.texts, torch.full_like(names.sorts, sort), names.classes * (sort is not Sort.NOUN))

    def _open_names(self, texts: Sequence[str]) -> Names:
        return Names.of([Name.of(text, self._classes) for text in texts], SIGLIP)

    # ---- Words without examples

    def _losses(self, learner: NamedLearner) -> Iterator[Loss]:
        """Only rare nouns count, since those that a name alone must serve are rare."""
        own, classes, measure = self.photographs, [*self._classes], learner.measure
        rare = [word for word, count in self._labelled.items() if count <= RARE * len(own.gqa)]
        plain, coco = [word for word in rare if word not in self._classes], self._of(own.coco)
        for sorts in (Sort.KIND, Sort.DETECTED), (Sort.NOUN,):
            yield of_photographs(
                measure, own.coco, coco, classes, *(self._names(classes, s).forms(learner) for s in sorts)
            )
        yield of_photographs(measure, own.gqa, self._of(own.gqa), plain, self._names(plain).forms(learner))
        yield of_photographs(measure, own.boxed, self._of(own.boxed), rare, self._names(rare).forms(learner))

        pictures = Counter(word for graph in own.graphs for word in {w for r in graph.regions for w in _qualities(r)})
        qualities = [w for w, count in pictures.items() if count >= LEAST_PICTURES and w not in self._tested]
        qualities = sorted(w for w in qualities if Name.of(w, {}).sort is Sort.QUALITY and open_words.word_class(w))
        truths = self._truths(qualities)
        yield of_objects(
            learner, self._points, self._open_names(qualities), truths, torch.where(truths, 1.0, UNLABELLED_QUALITY)
        )

        for named in self._domains.values():  # pictures of one subject, as users sort them
            points = torch.cat([self._embed(np.concatenate([*named.values()])), self._strangers])
            owners = torch.tensor(
                [place for place, own in enumerate(named.values()) for _ in own] + [-1] * len(self._strangers)
            )
            truths = owners[:, None] == torch.arange(len(named))
            weights = torch.where(truths | (owners[:, None] < 0), 1.0, UNLABELLED)
            yield of_objects(learner, points, self._open_names([*named]), truths, weights * 0.25)

    @torch.no_grad()
    def _embeddings(self, learner: NamedLearner) -> dict[str, Tensor]:
        words, classes = [*self._nouns, *sorted(self.everyday.adjectives)], [*self._classes]
        forms = dict(zip(words, learner.naming(*self._names(words)).pack()[:, None], strict=True))
        for word, form in zip(classes, learner.naming(*self._names(classes, Sort.DETECTED)).pack(), strict=True):
            forms[word] = torch.cat([forms[word], form[None]])
        own, nouns = self.photographs, [word for word in self._labelled if word not in self._classes]

        def losses(fitted: Callable[[], Tensor]) -> list[Loss]:
            return [
                of_photographs(learner.measure, part, self._of(part), nouns, fitted) for part in (own.gqa, own.boxed)
            ]

        fitted = fitted_nouns(learner.measure, torch.cat([forms[noun] for noun in nouns]), losses)
        forms |= dict(zip(nouns, fitted[:, None], strict=True))
        for attribute, values in self._values.items():
            if {*values} <= self.everyday.adjectives:
                start, unlabelled = (
                    torch.cat([forms[v] for v in values]),
                    UNLABELLED_QUALITY * (attribute != "color"),
                )
                fitted = fitted_values(learner.measure, start, self._points, self._truths(values), unlabelled)
                forms |= dict(zip(values, fitted[:, None], strict=True))
        return forms

    @cached_property
    def _labelled(self) -> dict[str, int]:
        """In how many of GQA's photographs each noun is, if in any."""
        counts = Counter(word for one in self.photographs.gqa for word in one.boxes)
        return {word: counts[word] for word in self._nouns if counts[word] and self.name(word).sort is not Sort.PLACE}

    # ---- Episodes

    def _episodes(self, learner: NamedLearner, embeddings: dict[str, Tensor]) -> Iterator[Domain]:
        own, nothing = self.photographs, torch.empty(0, learner.width)
        for named in self._domains.values():
            owners = torch.tensor([place for place, features in enumerate(named.values()) for _ in features])
            names = learner.naming(*self._open_names([*named])).pack()
            words = [Word(_where(owners == n), _where(owners != n), name, nothing) for n, name in enumerate(names)]
            points = self._embed(np.concatenate([*named.values()]))
            yield Domain(points, torch.arange(len(points)), words, self._strangers, stranger_share=0.3)

        pictures = torch.tensor([number for number, graph in enumerate(own.graphs) for _ in graph.regions])
        nouns, words = np.array([own.word(region.name) or "" for region in self._regions]), []
        for noun in (noun for noun in self._nouns if noun not in self._tested):
            holds = torch.from_numpy(nouns == noun)
            if len(pictures[holds].unique()) >= LEAST_PICTURES:
                others = torch.tensor(
                    [other not in own.lineage(noun) and noun not in own.lineage(other) for other in nouns]
                )
                shown_in = torch.tensor([-1.0 if noun in one.boxes else 1.0 for one in own.gqa])
                words.append(
                    Word(
                        _where(holds),
                        _where(others),
                        self._names([noun]).forms(learner)()[0],
                        nothing,
                        shown_in=shown_in,
                    )
                )
        photographs = pad_sequence(self._of(own.gqa), batch_first=True)
        yield from [
            Domain(self._points, pictures, words, self._points, 0.0, is_sorted=False, photographs=photographs)
        ] * 2

        words = []
        for values in (values for values in self._values.values() if {*values} <= self.everyday.adjectives):
            truths, names = self._truths(values), learner.naming(*self._names(values)).pack()
            for value, holds, name in zip(values, truths.T, names, strict=True):
                if value not in self._tested and len(pictures[holds].unique()) >= LEAST_PICTURES:
                    siblings = torch.cat([embeddings[other] for other in values if other != value])
                    words.append(Word(_where(holds), _where(truths.any(-1) & ~holds), name, siblings))
        yield Domain(self._points, pictures, words, self._points, 0.0, is_sorted=False)

    # ---- Points

    @cached_property
    def _points(self) -> Tensor:
        """Of GQA's true boxes."""
        return torch.cat(self._of(self.photographs.boxed))

    @cached_property
    def _strangers(self) -> Tensor:
        """Everyday photographs, each seen as a whole."""
        return self._embed(self.photographs.wholes)

    def _truths(self, qualities: Sequence[str]) -> Tensor:
        """[true boxes, qualities]"""
        spellings = [{quality, *self.everyday.words.get(quality, ())} for quality in qualities]
        return torch.tensor([[not own.isdisjoint(_qualities(region)) for own in spellings] for region in self._regions])

    def _of(self, photographs: Sequence[Labelled]) -> list[Tensor]:
        return [self._embed(one.scene.features) for one in photographs]

    def _embed(self, features: np.ndarray) -> Tensor:
        points: Tensor = self.space(torch.from_numpy(features))
        points[:, -EVIDENCE:][:, BOXED] = 0  # or the fit would undo the lean
        return points


def without_classes(folder: ModelFolder) -> ModelFolder:
    """The model as it would be if its detector had boxes but no classes, so that every noun rests on its name."""
    naming, embeddings = cast(NamedModel, load_model(folder.settings, folder.heads, "cpu")).learner.naming, {}
    for word, rows in folder.embeddings.items():
        forms = NamedForms.unpack(torch.tensor(rows[:1], dtype=torch.float32))
        if forms.weights[:, 1:CLASSES].any():
            embeddings[word] = naming(forms.names, torch.tensor([Sort.NOUN]), torch.tensor([0])).pack().numpy()
    return replace(folder, settings=folder.settings | {"classes": {}}, embeddings=folder.embeddings | embeddings)


def _qualities(region: Region) -> set[str]:
    return {*region.concepts} - {region.name, "indoors", "outdoors"}


def _where(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]
