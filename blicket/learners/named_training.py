"""Meta-training the learner that knows names, on episodes from several domains.

An episode teaches a word under its own name, under none or under a wrong one, so the learner finds out when to trust a
name. It is then asked about single objects at even odds, searched for in photographs at its true frequency, or made to
sort pictures among other words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, logsigmoid, softplus

from blicket.engine.segments import complement
from blicket.learners.named_contests import ABSENT, Shown
from blicket.learners.named_forms import NamedForms, is_spare
from blicket.learners.named_learner import NamedLearner

SHOTS = (1, 1, 1, 2, 3, 5, 5)
NAMINGS = {"own": 0.5, "none": 0.35, "wrong": 0.15}
RIVALS = (0, 0, 0, 1, 2, 4, 8)
QUESTIONS, PHOTOGRAPHS, MOST_WORDS = 16, 24, 20  # in an episode
STRANGERS_WEIGHT = 1.0  # of "none of these", in sorting
LEARNING_RATE, WEIGHT_DECAY, EPISODES_PER_STEP = 0.02, 0.05, 6
UNLIKE_SHARE = 0.25  # of the pairs within a class


@dataclass(frozen=True)
class Word:
    examples: Tensor
    """The numbers of the domain's objects that it holds of."""
    others: Tensor
    """Those of the domain's objects that it does not hold of."""
    name: Tensor
    """Its name's packed form."""
    relatives: Tensor
    """[n, width]: packed forms of its siblings, which the model has."""
    near: Sequence[int] = ()
    """The places of the domain's words that are its nearest relatives."""
    shown_in: Tensor | None = None
    """[photographs]: the weight of each one as a negative, or -1 where it shows the word."""


@dataclass(frozen=True)
class Domain:
    points: Tensor
    pictures: Tensor
    """[objects]: the number of each one's picture. No episode asks about the picture of an example."""
    words: Sequence[Word]
    strangers: Tensor
    """Points from elsewhere, of which none of the words holds."""
    stranger_share: float
    """Of the negatives."""
    near_share: float = 0.0
    is_sorted: bool = True
    cohort: Tensor | None = None
    """Packed forms of the model's own words that any word of the domain yields to."""
    photographs: Tensor = field(default_factory=lambda: torch.empty(0))
    """[photographs, regions, dim], filled up with zeros."""


def presence(logits: Tensor, points: Tensor) -> Tensor:
    """Log odds [photographs, regions, ...] to the log probability that an object or the best spare region holds."""
    shape = (*points.shape[:2], *[1] * (logits.ndim - 2))
    logits = logits.masked_fill(~points.any(-1).reshape(shape), ABSENT)
    spare = is_spare(points).reshape(shape)
    absent = logsigmoid(-logits).masked_fill(spare, 0).sum(1) + logsigmoid(-logits.masked_fill(~spare, ABSENT).amax(1))
    return complement(absent.clamp(max=-1e-12))


def meta_train(
    learner: NamedLearner, domains: Sequence[Domain], steps: int, seed: int, unlike_share: float = UNLIKE_SHARE
) -> None:
    """Each domain is drawn equally often. The calibration of names stays as it is."""
    random = Random(seed)
    learner.unlike.fill_(
        min(
            _unlikeness(learner, domain, unlike_share)
            for domain in domains
            if domain.is_sorted or len(domain.photographs)
        )
    )
    trained = [weight.requires_grad_() for name, weight in learner.named_parameters() if not name.startswith("naming.")]
    networks = [weight for name, weight in learner.named_parameters() if "network" in name and name.endswith("weight")]
    others = [weight for weight in trained if not any(weight is own for own in networks)]
    groups = [{"params": networks, "weight_decay": WEIGHT_DECAY}, {"params": others, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    with torch.enable_grad():
        for _ in range(steps):
            optimiser.zero_grad()
            episodes = [Episode(learner, domain, random) for domain in random.choices(domains, k=EPISODES_PER_STEP)]
            torch.stack([episode.draw()() for episode in episodes]).mean().backward()
            torch.nn.utils.clip_grad_norm_(trained, 1)
            optimiser.step()
            schedule.step()
    learner.requires_grad_(False)


def _unlikeness(learner: NamedLearner, domain: Domain, share: float) -> float:
    """The mean cosine that all but this share of the pairs within a class exceed."""
    looks = (
        learner.measure.looks(domain.points) * (learner.measure.views @ learner.contest.view_weights.detach()).sqrt()
    )
    pairs = [1 - torch.pdist(looks[word.examples[:QUESTIONS]]).square() / 2 for word in domain.words]
    return float(torch.cat(pairs).quantile(share))


class Episode:
    """Its methods give a loss."""

    def __init__(self, learner: NamedLearner, domain: Domain, random: Random) -> None:
        self._learner, self._domain, self._random = learner, domain, random
        self._shots, (self._naming,) = random.choice(SHOTS), random.choices([*NAMINGS], [*NAMINGS.values()])
        self._used = torch.zeros(int(domain.pictures.max()) + 1, dtype=torch.bool)

    def draw(self) -> Callable[[], Tensor]:
        tasks = (
            [self.asked] * 2
            + [self.sorted] * self._domain.is_sorted
            + [self.searched] * bool(len(self._domain.photographs))
        )
        return self._random.choice(tasks)

    def asked(self) -> Tensor:
        domain, random = self._domain, self._random
        word, count = random.choice(domain.words), random.choice(RIVALS)
        has_examples = not (self._naming == "own" and count and random.random() < 0.25)
        is_denied = not has_examples or random.random() < 0.3
        own = self._taught([word], self._relatives(word))[0] if has_examples else word.name[None]
        others = self._others(word, count)
        rivals = [word.relatives] * (has_examples and random.random() < 0.7)
        if has_examples and domain.cohort is not None:
            rivals = [domain.cohort]
        if others and is_denied:
            rivals.append(
                self._learner.as_forms(domain.points[torch.cat([self._drawn(other.examples, 1) for other in others])])
            )
        elif others:
            rivals.append(self._taught(others)[0])

        yes = domain.points[self._asked(word.examples, QUESTIONS)]
        near = [*others, *(domain.words[place] for place in word.near)]
        share = max(domain.near_share, 0.3 * bool(others)) * bool(near)
        counts = [round(QUESTIONS * part) for part in (share, domain.stranger_share * (1 - share))]
        no = [domain.points[self._asked(random.choice(near).examples, 1)] for _ in range(counts[0])]
        no += [self._strangers(counts[1]), domain.points[self._asked(word.others, QUESTIONS - sum(counts))]]
        points, measure = torch.cat([yes, *no]), self._learner.measure
        logits = measure.logit_table(points, own)
        if rivals and len(forms := torch.cat(rivals)):
            denied = torch.arange(len(forms)) >= len(forms) - len(others) * is_denied
            logits = self._learner.contest(measure, logits, points, own, forms, denied)
        logits = logits[:, 0]
        return (softplus(-logits[: len(yes)]).sum() + softplus(logits[len(yes) :]).sum()) / len(logits)

    def searched(self) -> Tensor:
        word, random = self._random.choice(self._domain.words), self._random
        assert word.shown_in is not None
        (form,), _ = self._taught([word], self._relatives(word))
        unused = [number for number in range(len(word.shown_in)) if not self._used[number : number + 1].any()]
        shows = [number for number in unused if word.shown_in[number] < 0]
        lacks = [number for number in unused if word.shown_in[number] >= 0]
        yes, no = random.sample(shows, min(len(shows), 4)), random.sample(lacks, min(len(lacks), PHOTOGRAPHS))
        points = self._domain.photographs[yes + no]
        present = presence(self._learner.measure.logit_table(points, form[None])[..., 0], points)
        absent = complement(present[len(yes) :]) * word.shown_in[no]
        return -(present[: len(yes)].sum() / max(len(yes), 1) + 4 * absent.sum() / max(len(no), 1)) / 2

    def sorted(self) -> Tensor:
        domain, random, learner = self._domain, self._random, self._learner
        words = random.sample(domain.words, random.randint(2, min(MOST_WORDS, len(domain.words))))
        if self._naming == "own" and random.random() < 0.4:
            forms = torch.stack([word.name for word in words])
            shown = Shown(forms, forms.new_zeros(0), domain.points[:0], torch.zeros(0))
        else:
            forms, shown = self._taught(words, self._relatives(words[0]))
        truths = random.choices(range(len(words)), k=2 * QUESTIONS)
        asked = [self._asked(words[truth].examples, 1) for truth in truths]
        truths = [truth for truth, own in zip(truths, asked, strict=True) if len(own)]
        points = torch.cat([domain.points[torch.cat(asked)], self._strangers(2 * QUESTIONS)])
        logits = learner.measure.logit_table(points, forms)
        holds, fits = learner.chooser(learner.measure, learner.naming.origin, logits.detach(), points, shown)
        inside, outside = holds.split([len(truths), len(holds) - len(truths)])
        chosen = cross_entropy(fits[: len(truths)], torch.tensor(truths, dtype=torch.long), reduction="sum")
        loss = (chosen + softplus(-inside).sum()) / max(len(truths), 1)
        return loss + STRANGERS_WEIGHT * softplus(outside).mean()

    def _others(self, word: Word, count: int) -> list[Word]:
        """At most so many other words. Half of the time they are its nearest relatives."""
        words, random = self._domain.words, self._random
        pool = [words[place] for place in word.near] if word.near and random.random() < 0.5 else words
        return [other for other in random.sample(pool, min(count, len(pool))) if other is not word]

    @torch.no_grad()
    def _relatives(self, word: Word) -> Tensor:
        """Any of the model's own, and some taught before: siblings, or a hypernym that was shown such a thing."""
        random = self._random
        taught = self._others(word, random.choice(RIVALS)) + [word] * (random.random() < 0.1)
        bundled = word.relatives if random.random() < 0.7 else word.relatives[:0]
        return torch.cat([bundled, self._taught(taught)[0]]) if taught else bundled

    def _taught(self, words: Sequence[Word], relatives: Tensor | None = None) -> tuple[Tensor, Shown]:
        """One form for each, and what `choose` is shown of them."""
        drawn = [self._drawn(word.examples, self._shots) for word in words]
        owners = torch.tensor([place for place, own in enumerate(drawn) for _ in own])
        named = words if self._naming == "own" else self._random.choices(self._domain.words, k=len(words))
        names = torch.stack([word.name for word in named])
        examples, members = self._domain.points[torch.cat(drawn)], (torch.arange(len(words))[:, None] == owners).float()
        relatives = names[:0] if relatives is None else relatives
        forms: NamedForms = self._learner(examples, members, None if self._naming == "none" else names, relatives)
        return forms.pack(), Shown(forms.pack().detach(), forms.gains.sum(0).detach(), examples, owners)

    def _drawn(self, objects: Tensor, count: int) -> Tensor:
        """Examples. At least half of the objects are left to ask about."""
        drawn = objects[self._random.sample(range(len(objects)), max(1, min(count, len(objects) // 2)))]
        self._used[self._domain.pictures[drawn]] = True
        return drawn

    def _asked(self, objects: Tensor, count: int) -> Tensor:
        unused = objects[~self._used[self._domain.pictures[objects]]]
        return unused[self._random.choices(range(len(unused)), k=count)] if len(unused) else unused

    def _strangers(self, count: int) -> Tensor:
        return self._domain.strangers[self._random.choices(range(len(self._domain.strangers)), k=count)]
