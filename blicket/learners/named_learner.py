"""The learner of `photos` and `birds`. It weighs a word's name, examples, counter-examples and relatives."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, normalize, one_hot, pad, softplus

from blicket.common.lazy import lazy_imports
from blicket.engine.world import NEVER
from blicket.learners.cones import agreement, log_shots
from blicket.learners.known import KnownWords
from blicket.learners.learner import LOGIT_SCALE, BaseLearner, UpperBound
from blicket.learners.named_contests import ABSENT, NEAREST, ROUNDING, Chooser, Contest, Shown, perceptron
from blicket.learners.named_forms import EVIDENCE, EVIDENCE_SCALE, VIEWS, NamedCones, NamedForms, RegionSpace, trait
from blicket.learners.named_limits import hypernym_limit, limit_by_categories
from blicket.learners.naming import Naming
from blicket.learners.views import ViewSpace, cosines, unit
from blicket.ontology.embeddings import Embedding
from blicket.ontology.history import Origin
from blicket.perception.encoders.region_features import CLASSES, NAMED, Traits

with lazy_imports(__name__):
    import networkx as nx
    from scipy.cluster import hierarchy  # type: ignore[import-untyped, unused-ignore]

MOST_FORMS, MOST_CLUSTERED = 16, 2000
APART = 2.2  # groups stay apart if they are so many times farther from each other than any two that were joined
COPY = 0.1  # 1 - cosine, within which two examples are nearly one picture
GAIN, THRESHOLD = 12.0, 0.35  # a form's log odds for each unit of cosine, and where they are even, before training
FLOOR = -9.0  # rivals lower no log odds past this, so a word that plainly does not hold needs none
COSINES_AT_ONCE = 2**21
CONTESTS_AT_ONCE = 64  # objects, which meet only the counter-examples that are among the nearest to any of them
MOST_SHOWN = 2000  # examples, from which `choose` is fitted
# Where it has bundled prototypes beside examples, set on CUB's validation species: a prototype's weight for each of a
# taught word's examples, and that of a word's own log probability.
PROTOTYPE_WEIGHT, BY_MEASURE = 0.2, 2.0
# Of examples that confirm a name, set on development pictures of COCO, GQA and two domains: the name's log odds below
# which they mean something else, the least log odds that each gets and gains, and the cosine where its lift ends.
OTHER_SENSE, SURE, LIKE_CONFIRMED = -4.0, 3.0, 0.8
LIKE_DENIED = 0.75  # the cosine below which a counter-example leaves a name alone, so that a search's bounds stay tight
SAID = 30.0  # what `choose` adds to the logit of the word that the user gave this very object
NAME_LIKENESS = 8.0  # brings the product with a name's typical point to the range of two pictures' cosine


class NamedLearner(BaseLearner):
    """A form's log odds are its name's, times a trust, plus the cosines with its examples' mean.

    A small network sets the trust, the gains and the threshold. It sees how well the name fits the examples, how well
    they agree and how they lie to their relatives, but no coordinates, so it carries over to other domains.
    """

    name, measure_names = "named", ("named cone",)
    measure: NamedCones
    unlike: Tensor
    """The mean cosine below which two groups of examples are two forms."""

    def __init__(self, views: Tensor) -> None:
        super().__init__(NamedCones(views), len(views) + EVIDENCE)
        self.register_buffer("unlike", torch.zeros(()))
        self.naming, self.contest, self.chooser = Naming(len(views)), Contest(), Chooser()
        self.network = perceptron(8 + 4 * VIEWS, VIEWS + 5)
        self.trait_gains = nn.Parameter(torch.tensor(Traits(crowding=-1.0)))

    @classmethod
    def for_weights(cls, settings: Mapping[str, Any], weights: Mapping[str, Tensor]) -> tuple[nn.Module, Self]:
        looks = ViewSpace(len(weights["projection.looks.mean"]), *weights["projection.looks.views"].shape)
        space = RegionSpace(len(weights["projection.mean"]), looks, len(weights["projection.names"]))
        return space, cls(weights["learner.measure.views"])

    # ---- Learning

    def forward(self, examples: Tensor, members: Tensor, name: Tensor | None, relatives: Tensor) -> NamedForms:
        """A form for each row of `members` [forms, examples], which marks its examples.

        `name` is the packed form of the word's name, or one for each row, and `relatives` [n, width] has theirs.
        """
        views, counts = self.measure.views, members.sum(-1)
        shares, is_named = members / counts[:, None], name is not None
        means, typical = shares @ self.measure.looks(examples), shares @ examples
        name = examples.new_zeros(relatives.shape[1]) if name is None else name
        named, (weights, biases) = NamedForms.unpack(name.expand(len(counts), -1)), self.measure.linear(name)
        has_name = named.names.any(-1).float() if is_named else 0 * counts
        fit = (typical[:, :-EVIDENCE] * weights[..., :-EVIDENCE]).sum(-1) + typical[:, -1] * weights[..., -1] + biases

        kin, directions = NamedForms.unpack(relatives), unit(means, views)
        kin_mean = kin.prototypes.sum(0) / kin.prototypes.any(-1).sum().clamp(min=1)
        evidence = [
            *torch.stack([log_shots(counts), has_name, (fit / 3).tanh(), (fit / 10).tanh()])[..., None],
            EVIDENCE_SCALE * typical[:, -1:] / 3,
            *(trait(typical, name)[:, None] for name in ("whole", "smallness")),
            kin.is_quality.any().expand(len(counts), 1),  # it is an attribute's value
            2 * agreement(means, counts, views),
            2 * (directions * kin_mean) @ views,
            *(part.expand(len(counts), -1) for part in (2 * kin_mean.square() @ views, _shares(kin.gains.sum(0)))),
        ]
        outputs = self.network(torch.cat(evidence, -1))
        gains, trust, bias, pull, familiar, whole = outputs.split([VIEWS, 1, 1, 1, 1, 1], -1)
        gains, trust = GAIN / VIEWS * softplus(2 * gains + 0.5), 1.5 * (2 * trust - 1).sigmoid()
        traits = self.trait_gains + whole * whole.new_tensor(Traits(whole=2))
        own = EVIDENCE_SCALE * torch.cat([traits, familiar / 2], -1)
        # A quality's direction lies in its form's prototype, and a class's in its weights. Both share in the trust.
        quality = trust * named.prototypes * (named.gains @ views.T)
        looks = unit(directions + pull * kin_mean, views) * (gains @ views.T) + quality
        return NamedForms(
            prototypes=unit(looks, views),
            gains=(looks.square() @ views + 1e-12).sqrt(),
            names=named.names,
            trusts=trust[:, 0] * named.trusts,
            weights=trust * named.weights + pad(own, (CLASSES, 0)),
            biases=trust[:, 0] * named.biases + 4 * bias[:, 0] - THRESHOLD * gains.sum(-1),
            counts=counts,
        )

    @torch.no_grad()
    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        """`graph.graph["name"]`, if it is there, is the packed form of the word's name."""
        edges = graph.edges(graph.graph["concept"], data="type")
        rows = [graph.nodes[node]["embedding"] for _, node, kind in edges if kind != "hyponym"]
        relatives = examples.new_tensor(np.array(rows, np.float32)).reshape(-1, self.width)
        kin = NamedForms.unpack(relatives)
        relatives = relatives[(kin.counts > 0) | kin.is_quality]  # a noun's name does not tell which view matters
        name = examples.new_tensor(graph.graph["name"]) if "name" in graph.graph else None
        members = one_hot(self._groups(examples, NamedForms.unpack(relatives).gains.sum(0))).T.to(examples)
        return self(examples, members, name, relatives).pack()

    @property
    def width(self) -> int:
        """Of a packed form."""
        return self.dim + VIEWS + NAMED + 3

    def _groups(self, examples: Tensor, gains: Tensor) -> Tensor:
        """[examples]: each one's form, by average linkage in the views that its relatives go by."""
        if len(examples) == 1:
            return examples.new_zeros(1, dtype=torch.long)
        weights = _shares(gains) if gains.any() else self.contest.view_weights
        looks = self.measure.looks(examples) * (self.measure.views @ weights).sqrt()
        sample = looks[:: math.ceil(len(looks) / MOST_CLUSTERED)]
        tree = hierarchy.linkage(torch.pdist(sample.cpu()).square().numpy() / 2, "average")
        distances = tree[:, 2]
        is_apart = (distances > 1 - float(self.unlike)) | np.append(
            False, distances[1:] > APART * distances[:-1].clip(COPY)
        )
        count = min(1 + np.logical_or.accumulate(is_apart).sum(), MOST_FORMS)
        groups = torch.tensor(hierarchy.fcluster(tree, count, "maxclust") - 1, dtype=torch.long, device=looks.device)
        return groups[(looks @ sample.T).argmax(-1)].unique(return_inverse=True)[1]

    # ---- Scoring

    def compete(
        self, table: Tensor, points: Tensor, embeddings: Sequence[Embedding], vectors: Tensor, known: KnownWords
    ) -> Tensor:
        for (concept, origin), places in _places(embeddings, range(len(embeddings))).items():
            if origin is not Origin.TAUGHT:
                continue
            if linear := known.cached(self._tempered, known, concept):
                table[:, places] = (points @ linear[0].T + linear[1]).amax(-1, keepdim=True)
            else:
                table[:, places] = table[:, places].minimum(
                    hypernym_limit(self.measure, points, concept, known)[:, None]
                )
        limit_by_categories(table, points, embeddings, known)
        names: dict[frozenset[int], list[int]] = defaultdict(list)  # by the words whose counter-examples bear on them
        for word, places in _places(embeddings, (table > FLOOR).any(0).nonzero()[:, 0].tolist()).items():
            is_name = not any(embeddings[place].vector[-1] for place in places)
            if is_name and known.denied(word[0]):
                names[known.denied(word[0])] += places
            if (opponents := self._opponents(known, *word, not is_name)) is None:
                continue
            contested = (table[:, places] > FLOOR).any(1).nonzero()[:, 0]
            for objects in contested.split(max(16, COSINES_AT_ONCE // (len(opponents[0]) * len(places)))):
                cells = objects[:, None], objects.new_tensor(places)
                lowered = self.contest(self.measure, table[cells], points[objects], vectors[places], *opponents)
                if word[1] is Origin.TAUGHT and known.cached(self._tempered, known, word[0]):
                    # Its forms' prototypes are means, which a counter-example may beat at an example itself.
                    lowered[_is_among(_named(points[objects]), known.examples(word[0]))] = torch.inf
                table[cells] = table[cells].minimum(lowered.clamp(min=FLOOR))
        for words, places in names.items():
            table[:, places] = self._less_denied(table[:, places], points, *known.cached(self._denials, known, words))
        return table

    def upper_bound(self, embeddings: Sequence[Embedding], known: KnownWords) -> UpperBound:
        taught = {one.concept for one in embeddings if one.origin is Origin.TAUGHT}
        tempered = {word: linear for word in taught if (linear := known.cached(self._tempered, known, word))}
        plain = [one for one in embeddings if one.origin is not Origin.TAUGHT or one.concept not in tempered]
        parts = [*([self.measure.linear(known.vectors(plain))] if plain else []), *tempered.values()]
        weights, biases = map(torch.cat, zip(*parts, strict=True))
        return UpperBound(lambda points: points @ weights.T + biases, (weights, biases))

    def rests_on(self, embeddings: Sequence[Embedding], known: KnownWords) -> tuple[str, ...]:
        forms = NamedForms.unpack(known.vectors(embeddings))
        grounds = {"examples": forms.counts, "detector": forms.weights[:, 1:CLASSES] > 0, "name": forms.names}
        return tuple(ground for ground, part in grounds.items() if part.any())

    def scene_prior(self, size: int) -> float:
        """A region's traits tell how crowded its scene is."""
        return 0.0

    def choose(self, logits: Tensor, points: Tensor, words: Sequence[int], known: KnownWords) -> Tensor:
        """One word alone keeps its probability."""
        shown = known.cached(self._shown, known, tuple(words))
        holds, fits = self.chooser(self.measure, self.naming.origin, logits, points, shown)
        if not len(shown.examples) and {*words} <= known.graph.adjectives:
            fits = logits  # an attribute's bundled values were fitted to tell them apart
        elif shown.weights is not None:  # regression alone lets a taught word between two bundled ones take both
            fits = fits + BY_MEASURE * logsigmoid(logits)
        elif 0 < (share := sum(known.examples(word) is not None for word in words) / len(words)) < 1:
            holds, fits = self._partly_by_names(holds, fits, logits, points, shown, share**2)
        return holds.sigmoid().reshape(len(points), -1) * (fits + SAID * self._said(points, words, known)).softmax(-1)

    def _partly_by_names(
        self, holds: Tensor, fits: Tensor, logits: Tensor, points: Tensor, shown: Shown, weight: float
    ) -> tuple[Tensor, Tensor]:
        """Where only some words have examples, regression alone would give those words most objects.

        So it has this `weight` beside the names. A word that has no name must also hold by its own measure, and
        does not make the others likelier, so `holds` becomes [objects, words].
        """
        bare = shown._replace(examples=shown.examples[:0], owners=shown.owners[:0])
        has_name = NamedForms.unpack(shown.forms).names.any(-1)
        named_logits = logits.masked_fill(~has_name, NEVER)
        named_holds, named_fits = self.chooser(self.measure, self.naming.origin, named_logits, points, bare)
        among_named = named_fits.lerp(fits, weight).masked_fill(~has_name, ABSENT).log_softmax(-1)
        of_named = fits.masked_fill(~has_name, ABSENT).logsumexp(-1, keepdim=True)
        fits = torch.where(has_name, of_named + among_named, fits + BY_MEASURE * logsigmoid(logits))
        return torch.where(has_name, named_holds.lerp(holds, weight)[:, None], holds[:, None]), fits

    def _said(self, points: Tensor, words: Sequence[int], known: KnownWords) -> Tensor:
        """[objects, words]: 1 where the object is itself an example of the word, and -1 where a counter-example."""
        said, named = points.new_zeros(len(points), len(words)), _named(points)
        for column, word in zip(said.T, words, strict=True):
            column[_is_among(named, known.examples(word))] = 1
            column[_is_among(named, known.counter_examples(word))] = -1
        return said

    def among_nouns(self, logits: Tensor, points: Tensor, wholes: Tensor | None, nouns: Tensor) -> Tensor:
        """Log odds are fitted to say whether a thing is there, so they favour common nouns: a man over an umpire.

        So the nouns without examples that fall under one of the detector's classes, or under none, share their odds
        anew, also by how well each name fits the object and its picture. Across classes the detector knows better.
        """
        forms = NamedForms.unpack(nouns)
        is_named = (forms.counts == 0) & forms.names.any(-1)
        fits = sum(self.naming.fit(view, forms.names) for view in (points, wholes) if view is not None)
        own, blended = (part.masked_fill(~is_named, NEVER) for part in (logits, (logits + fits) / 2))
        classes = pad(forms.weights[:, 1:CLASSES], (1, 0), value=1e-6).argmax(-1)
        return (blended + _class_totals(own, classes) - _class_totals(blended, classes)).where(is_named, logits)

    def _tempered(self, known: KnownWords, concept: int) -> tuple[Tensor, Tensor] | None:
        """Weights and biases in place of a word's taught forms, if its examples only confirm what its name finds.

        Marked results do, and so do a bundled word's examples that are mostly parts of photographs. A few such make a
        broad word, which raises every look-alike. So the name stays, and each example lifts it only close to itself.
        """
        if (examples := known.examples(concept)) is None:
            return None
        is_bundled = any(one[:2] == (concept, Origin.BUNDLED) for one in known.embeddings_of(concept))
        are_parts = is_bundled and trait(examples, "searched").mean() > 0.5
        if not (are_parts or known.has_only_marks(concept)) or (form := known.name_form(concept)) is None:
            return None
        weights, biases = self.measure.linear(examples.new_tensor(form)[None])
        if (fits := examples @ weights[0] + biases).mean() < OTHER_SENSE:
            return None
        fits, doubtful = fits.topk(min(len(fits), MOST_FORMS), largest=False)
        gains = (SURE - fits.clamp(max=0)) / (1 - LIKE_CONFIRMED)
        looks = self.measure.looks(examples[doubtful])[:, NAMED:]  # only these views of a point have the length 1
        lifts = pad(gains[:, None] * looks / (VIEWS - 1), (NAMED, EVIDENCE))
        return torch.cat([weights, weights + lifts]), torch.cat([biases, biases - LIKE_CONFIRMED * gains])

    def _less_denied(self, names: Tensor, points: Tensor, weighted: Tensor, denials: Tensor) -> Tensor:
        """The log odds `names` [objects, forms] of forms without examples, less what is much like a counter-example.

        All such forms keep one distance from all objects, so one contest serves a hypernym and all its kinds.
        """
        objects = (names > FLOOR).any(1).nonzero()[:, 0]
        # Most are too far even if SigLIP's view, which is the widest, were the same.
        others = points[objects, NAMED:-EVIDENCE] @ weighted[:, NAMED:].T
        is_near = others.amax(-1) + self.contest.view_weights[0] > LIKE_DENIED
        likeness = self.measure.looks(points[objects := objects[is_near]]) @ weighted.T
        is_near, blank = likeness.amax(-1) > LIKE_DENIED, denials.new_zeros(1, self.width)
        objects, nearest = objects[is_near], likeness[is_near].topk(min(NEAREST, len(denials))).indices
        for start in range(0, len(objects), CONTESTS_AT_ONCE):
            part, rivals = objects[start:][:CONTESTS_AT_ONCE], denials[nearest[start:][:CONTESTS_AT_ONCE].unique()]
            alone, is_denied = names.new_full((len(part), 1), -ABSENT), rivals.new_ones(len(rivals), dtype=torch.bool)
            most = self.contest(self.measure, alone, points[part], blank, rivals, is_denied)
            names[part] = names[part].minimum((-torch.logaddexp(-names[part], -most)).clamp(min=FLOOR))
        return names

    def _denials(self, known: KnownWords, words: frozenset[int]) -> tuple[Tensor, Tensor]:
        denied = known.counter_examples_of(words)
        return self.measure.looks(denied) * (self.measure.views @ self.contest.view_weights), self.as_forms(denied)

    def _shown(self, known: KnownWords, words: Sequence[int]) -> Shown:
        """A word that has no examples of its own is shown by its prototypes.

        A bundled prototype is free of an example's noise. It counts for less beside few examples, or it would take
        most of a taught word's objects.
        """
        vectors, examples = [known.vectors(known.embeddings_of(word)) for word in words], []
        for word, rows in zip(words, vectors, strict=True):
            forms, own = NamedForms.unpack(rows), known.examples(word)
            points = pad(forms.prototypes[forms.counts > 0], (0, EVIDENCE)) if own is None else own
            examples.append(points[-max(1, MOST_SHOWN // len(words)) :])
        owners = torch.tensor([place for place, own in enumerate(examples) for _ in own], dtype=torch.long)
        firsts = torch.stack([rows[0] for rows in vectors])
        gains = NamedForms.unpack(torch.cat(vectors)).gains.sum(0)
        is_bundled = [all(own.origin is Origin.BUNDLED for own in known.embeddings_of(word)) for word in words]
        shots = [len(own) for own, bundled in zip(examples, is_bundled, strict=True) if not bundled]
        weights, is_prototype = None, firsts.new_tensor(is_bundled, dtype=torch.bool)[owners]
        if any(shots) and is_prototype.any():
            weights = torch.where(is_prototype, PROTOTYPE_WEIGHT * sum(shots) / len(shots), 1.0)
        return Shown(firsts, gains, torch.cat(examples), owners.to(firsts.device), weights)

    def _opponents(
        self, known: KnownWords, concept: int, origin: Origin, with_denials: bool
    ) -> tuple[Tensor, Tensor] | None:
        """The packed forms that a word yields to, and which of them are its counter-examples."""
        rivals = known.cached(_rivals, known, concept, origin)  # places, since copies for each word would be large
        rows = [known.cached(_all_forms, known)[rivals]] if len(rivals) else []
        if with_denials and (denied := known.denied(concept)):
            _, denials = known.cached(self._denials, known, denied)
            rows.append(denials)
        if not rows:
            return None
        forms = torch.cat(rows)
        return forms, torch.arange(len(forms), device=forms.device) >= len(rivals)

    def as_forms(self, points: Tensor) -> Tensor:
        """Counter-examples, packed as the forms of a word that has no name."""
        return pad(pad(self.measure.looks(points), (0, self.width - len(self.measure.views) - 1)), (0, 1), value=1)

    # ---- Comparing

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """Their likeness, the log odds of each at the other's typical point, and what each rests on."""
        measure, ones, others = self.measure, NamedForms.unpack(first), NamedForms.unpack(second)
        own, theirs = measure.typical(first), measure.typical(second)
        has_examples, also = ones.counts[:, None] > 0, others.counts > 0
        by_view = cosines(own[:, :-EVIDENCE], theirs[:, :-EVIDENCE], measure.views)
        weights = ones.gains[:, None] * others.gains + 1e-6
        channels = (
            torch.where(
                has_examples & also, (by_view * weights).sum(-1) / weights.sum(-1), NAME_LIKENESS * by_view[..., 0]
            ),
            measure.logit_table(own, second).asinh() / LOGIT_SCALE,
            measure.logit_table(theirs, first).T.asinh() / LOGIT_SCALE,
            normalize(ones.gains, dim=-1) @ normalize(others.gains, dim=-1).T,
            log_shots(ones.counts)[:, None] / 2,
            log_shots(others.counts) / 2 - (~also).float(),
        )
        return torch.stack(torch.broadcast_tensors(*channels), -1)


def _named(points: Tensor) -> Tensor:
    return normalize(points[:, :NAMED], dim=-1)


def _is_among(named: Tensor, shown: Tensor | None) -> Tensor:
    """[objects]: whether each is itself one of the points `shown`, by SigLIP's view of it at length 1."""
    if shown is None:
        return named.new_zeros(len(named), dtype=torch.bool)
    return (named @ _named(shown).T).amax(-1) > 1 - ROUNDING


def _places(embeddings: Sequence[Embedding], places: Iterable[int]) -> dict[tuple[int, Origin], list[int]]:
    """By their words and origins."""
    words: dict[tuple[int, Origin], list[int]] = defaultdict(list)
    for place in places:
        words[embeddings[place][:2]].append(place)
    return words


def _rivals(known: KnownWords, concept: int, origin: Origin) -> np.ndarray:
    """The places, among all stored embeddings, of those that a word yields to."""
    graph, (owners, taught, has_examples) = known.graph, known.cached(_table, known)
    if origin is Origin.BUNDLED:  # it was fitted among the other bundled words, so only taught ones bear on it
        if concept in known.far_from_taught:
            return np.empty(0, int)
        wanted = taught & np.isin(owners, [*graph.siblings(concept)]) if taught.any() else taught
    else:
        wanted = np.isin(owners, [*graph.rivals(concept, known.taught)])
        if concept not in graph.adjectives:  # a noun yields to all that were shown to the model
            wanted = has_examples & (wanted | ~taught & ~np.isin(owners, [*graph.companions(concept)]))
    return np.flatnonzero(wanted)


def _all_forms(known: KnownWords) -> Tensor:
    return known.vectors(known.embeddings)


def _table(known: KnownWords) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each stored embedding: its word, whether it was taught, and whether it rests on examples of its own.

    A bundled hypernym's examples are those of its kinds.
    """
    rows = [(concept, origin is Origin.TAUGHT, vector[-1] > 0) for concept, origin, vector in known.embeddings]
    owners, taught, has_examples = np.array(rows, int).reshape(-1, 3).T
    if (has_examples > taught).any():
        has_examples &= taught | ~np.isin(owners, [*known.bundled_hypernyms])
    return owners, taught > 0, has_examples > 0


def _class_totals(logits: Tensor, classes: Tensor) -> Tensor:
    """[objects, nouns]: for each noun, the log of the summed odds of all in its class."""
    highest = logits.amax(-1, keepdim=True)
    totals = (logits - highest).exp() @ one_hot(classes, CLASSES).to(logits)
    return totals.clamp(min=1e-30).log()[:, classes] + highest


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum().clamp(min=1e-6)
