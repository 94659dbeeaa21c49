"""The forms of a word that has no examples: from its name, and from the detector's class that it is or falls under."""

from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad

from blicket.grammar import open_words
from blicket.grammar.vocabulary import Role
from blicket.learners.known import KnownWords
from blicket.learners.named_forms import BOXED, EVIDENCE_SCALE, SHARPNESS, USUAL_FIT, VIEWS, NamedForms
from blicket.ontology.descriptions import decided
from blicket.ontology.embeddings import Embedding
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.perception.encoders.region_features import CLASSES, NAMED, TRAITS, Traits

PROMPTS = {"noun": "a photo of a {}.", "adjective": "a photo of something {}.", "activity": "a photo of someone {}."}
PERSON = "person"
WEATHER = {"raining", "drizzling", "snowing", "sleeting", "hailing", "storming"}  # these have no doer
WHOLE_ONLY, SEARCHED_ONLY = 5.0, 20.0  # log odds against any other region
PLACE_LEAN = 1.0  # log odds, over a noun's: a picture of a kitchen is fitted as well by the names of the things in it
DOER_LEAN = 1.0  # further, for an activity of an object: "surfer" fits a man who is surfing better still
# SigLIP tells how much likelier a picture makes a caption, and a longer caption is less likely to begin with.
CAPTION_LEAN, EACH_WORD, SHORT_CAPTION = 1.0, -0.4, 3  # log odds; those of each word with content after the third
MOST_NAMED_KINDS = 32  # A word with more kinds that lack examples is known by its own name alone: each takes 0.4 s.
MOST_SORTED = 1000  # likewise, for `classify`


class Sort(IntEnum):
    """Each has its own calibration."""

    NOUN = 0
    KIND = 1
    """One of the detector's classes, or a kind of one."""
    DETECTED = 2
    """The further form of a class, for the regions where the detector has looked."""
    QUALITY = 3
    PLACE = 4
    ACTIVITY = 5
    """It and a place have a noun's, with a lean."""


class Name(NamedTuple):
    prompts: tuple[str, ...]
    sort: Sort
    detected_as: int = 0
    """The number of the detector's class that bears on it, or 0. For any other noun that is "person", which speaks
    against it: a man in a hat fits "hat" well, and is none."""

    @staticmethod
    def of(text: str, classes: Mapping[str, int], word_class: str | None = None, is_place: bool = False) -> "Name":
        """`classes` has the detector's, by word. The lexicon's view of the text can be overruled."""
        said, word_class = open_words.spoken(text), word_class or open_words.word_class(text) or "noun"
        if open_words.is_caption(text):
            return Name((said,), Sort.PLACE)
        if word_class == "activity" and said not in WEATHER:
            return Name((said, PROMPTS[word_class].format(said)), Sort.ACTIVITY)
        if is_place or said in WEATHER or open_words.is_place(text):
            return Name(noun_prompts(text), Sort.PLACE)
        prompts = said, PROMPTS[word_class].format(said)
        if word_class == "adjective":
            return Name(prompts, Sort.QUALITY)
        number = next((classes[word] for word in (said, *open_words.broader(text)) if word in classes), None)
        return Name(prompts, Sort.NOUN, classes.get(PERSON, 0)) if number is None else Name(prompts, Sort.KIND, number)


def noun_prompts(text: str) -> tuple[str, ...]:
    said = open_words.spoken(text)
    return said, PROMPTS["noun"].format(said)


class Naming(nn.Module):
    """A logistic regression for each sort of name. It is fitted at the true frequencies of things in photographs."""

    origin: Tensor
    """[NAMED]: where SigLIP's zero lies in its view of a point, negated."""
    usual: Tensor
    """[NAMED]: the mean of the adjectives' names. A quality is the way in which its name differs from that."""

    def __init__(self, looks: int) -> None:
        super().__init__()
        self._looks = looks
        self.register_buffer("origin", torch.zeros(NAMED))
        self.register_buffer("usual", torch.zeros(NAMED))
        # Of the name, the familiarity and the class, then the bias, then of each trait.
        self.coefficients = nn.Parameter(pad(torch.tensor([0.7, -0.6, 0.3, -1.0]), (0, TRAITS)).repeat(Sort.PLACE, 1))

    def forward(self, names: Tensor, sorts: Tensor, classes: Tensor) -> NamedForms:
        """`names` [words, NAMED] are text embeddings, with their `sorts` and `classes` [words]."""
        is_place, is_quality, is_detected = (sorts == sort for sort in (Sort.PLACE, Sort.QUALITY, Sort.DETECTED))
        coefficients = self.coefficients[sorts.masked_fill(sorts >= Sort.PLACE, Sort.NOUN)]
        (gains, familiar, evident, biases), traits = coefficients[:, :4].unbind(1), coefficients[:, 4:]
        gates = names.new_tensor([Traits(whole=WHOLE_ONLY), Traits(searched=SEARCHED_ONLY), Traits(whole=-DOER_LEAN)])
        gated = torch.stack([is_place, is_detected, sorts == Sort.ACTIVITY], 1).float() @ gates
        evidence = one_hot(classes, CLASSES) * (evident * (classes > 0))[:, None]
        evidence[:, BOXED] = -traits[:, Traits._fields.index("crowding")] * ~is_detected
        weights = torch.cat([evidence, traits + gated, (familiar * ~is_quality)[:, None]], 1)

        scale = SHARPNESS * gains / self._unit
        trusts, qualities = scale * ~is_quality, (names - self.usual) * is_quality[:, None]
        biases = (
            biases
            - gated.sum(1)
            + PLACE_LEAN * (sorts >= Sort.PLACE)
            + trusts * (names @ self.origin)
            - USUAL_FIT * gains * ~is_quality
        )
        prototypes = pad(normalize(qualities, dim=-1), (0, self._looks - NAMED))
        view_gains = pad((scale * qualities.norm(dim=-1))[:, None], (0, VIEWS - 1))
        return NamedForms(prototypes, view_gains, names, trusts, EVIDENCE_SCALE * weights, biases, 0 * biases)

    def fit(self, points: Tensor, names: Tensor) -> Tensor:
        """[objects, names]: SigLIP's own log odds, but for a constant."""
        return SHARPNESS / self._unit * (points[:, :NAMED] + self.origin) @ names.T

    def lean(self, sort: Sort, log_odds: float) -> None:
        """Add to one sort's bias."""
        self.coefficients.data[sort, 3] += log_odds

    @property
    def _unit(self) -> Tensor:
        """The length of a SigLIP embedding, in a point's units. Its mean and its spread are at right angles."""
        return (1 + self.origin.square().sum()).sqrt()


class NamedWords(KnownWords):
    """A word that has no embedding of its own gets the form of its name, which is never stored.

    Args:
        name_form: Gives it for a text that can be seen.
    """

    def __init__(
        self,
        knowledge: KnowledgeBase,
        embed: Callable[[np.ndarray], Tensor],
        device: torch.device,
        name_form: Callable[[str], np.ndarray],
    ) -> None:
        super().__init__(knowledge, embed, device)
        self._name_form = name_form

    def embeddings_of(self, concept: int) -> list[Embedding]:
        return self.cached(self._with_names, concept)

    def recognised_under(self, concept: int, bundled: bool = True) -> list[int]:
        knowledge, seen = self._knowledge, super().recognised_under(concept)
        if (kinds := knowledge.hierarchy.under([concept], MOST_SORTED + len(seen))) is None:
            kinds = {concept}
        named = [word for word in sorted(kinds.difference(seen, self._decided)) if visible_label(knowledge, word)]
        shown = {embedding.concept for embedding in self.embeddings if embedding.vector[-1] > 0}
        return [*named, *(word for word in seen if bundled or word == concept or word in shown)]

    def name_form(self, concept: int) -> np.ndarray | None:
        """The bundled one, or else that of its first label that can be seen."""
        if bundled := self._knowledge.embeddings.of(concept, Origin.BUNDLED):
            return bundled[0]
        if (label := visible_label(self._knowledge, concept)) is None:
            return None
        form = self._name_form(self._in_its_sense(concept, label) if concept > 0 else label)
        # A stored name may get examples that are objects, and one of two words may well be an object's.
        is_asked_caption = concept < 0 and len(label.split()) > 2 and open_words.is_caption(label)
        return _as_caption(form, label) if is_asked_caption else form

    def _in_its_sense(self, concept: int, label: str) -> str:
        """With the detector's class that it is stated to fall under, if its name does not tell: "chinook dog"."""
        knowledge = self._knowledge
        classes, told = knowledge.model.settings().get("classes", ()), {label, *open_words.broader(label)}
        above = (knowledge.name(parent) for _, parent in knowledge.hierarchy.links_above([concept]))
        kind = next((name for name in above if name in classes), None)
        return label if kind is None or kind in told or open_words.is_caption(label) else f"{label} {kind}"

    def _with_names(self, concept: int) -> list[Embedding]:
        """The word's own come first."""
        stored = super().embeddings_of(concept)
        embeddings = [*stored, *self._by_name(concept, {embedding.concept for embedding in stored})]
        return sorted(embeddings, key=lambda embedding: embedding.concept != concept)

    def _by_name(self, concept: int, seen: set[int]) -> Iterator[Embedding]:
        knowledge = self._knowledge
        kinds = knowledge.hierarchy.under([concept], MOST_NAMED_KINDS + len(seen)) if self._has_unseen_kinds else None
        for word in (concept, *sorted((kinds or set()) - {concept})):
            if word not in seen and word not in self._decided and (form := self.name_form(word)) is not None:
                yield Embedding(word, Origin.BUNDLED, form)

    @cached_property
    def _has_unseen_kinds(self) -> bool:
        return self._knowledge.hierarchy.any_unseen_kind()

    @cached_property
    def _decided(self) -> set[int]:
        return {*decided(self._knowledge)}


def visible_label(knowledge: KnowledgeBase, concept: int) -> str | None:
    if knowledge.role(concept) is not Role.CONCEPT:  # an ontology may make an attribute a kind of something
        return None
    if concept < 0:  # it is not stored, so its name was accepted, perhaps by capitals that it has since lost
        return knowledge.name(concept)
    return next(filter(open_words.word_class, knowledge.labels_of(concept)), None)


def _as_caption(packed: np.ndarray, text: str) -> np.ndarray:
    """A place's form, for a text that no part of a picture may take from the whole, whatever else was found there."""
    form = NamedForms.unpack(torch.tensor(packed))
    traits = Traits(*form.weights[CLASSES:-1].tolist())
    never = -EVIDENCE_SCALE * SEARCHED_ONLY
    form.weights[CLASSES:-1] = torch.tensor(traits._replace(spare=0, segment=never, searched=never))
    entries = map(open_words.entry, open_words.spoken(text).split())
    length = sum(not (entry and entry.is_function_word) for entry in entries)
    lean = CAPTION_LEAN + EACH_WORD * max(length - SHORT_CAPTION, 0)
    return form._replace(biases=form.biases + lean).pack().numpy()
