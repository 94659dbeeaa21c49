"""VCML's tables. A row has a learner on one set of data, and the mean and deviation of its accuracy over the seeds."""

import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch

from blicket.errors import BlicketError
from blicket.research.falcon.falcon_tables import Plan, Row
from blicket.research.vcml import classifiers, studies
from blicket.research.vcml.domains import (
    Domain,
    DomainFeatures,
    clevr_features,
    cogent_features,
    cub_features,
    gqa_features,
)
from blicket.research.vcml.product_rows import predicted_accuracy, taught_accuracy
from blicket.research.vcml.qa_models import Nscl, QaModel, RandomStart, Vcml
from blicket.research.vcml.studies import Study

SEEDS = 4
REASONER, PHOTOS = "reasoner", "photos"
MODELS: dict[str, type[QaModel]] = {
    "question-type": classifiers.QuestionType,
    "gru": classifiers.Gru,
    "bert-question": classifiers.BertOfQuestion,
    "bert-words": classifiers.BertOfWords,
    "gru-cnn": classifiers.GruCnn,
    "mac": classifiers.Mac,
    "nscl": Nscl,
    "vcml": Vcml,
    "vcml-random": RandomStart,
}
WITH_CONCEPTS = ("nscl", "vcml")
VISUAL = ("gru-cnn", "mac", *WITH_CONCEPTS)


class Setting(NamedTuple):
    name: str
    load: Callable[[], DomainFeatures]
    study: Callable[[Domain, str, int], Study]
    learners: Sequence[str]


def synonyms(plan: Plan) -> list[Setting]:
    """Table 2."""
    return [
        Setting("clevr", partial(clevr_features, plan.data), studies.zero_shot, (*VISUAL, "vcml-random", REASONER)),
        Setting("gqa", partial(gqa_features, plan.data, _encoder(plan, "gqa")), studies.zero_shot, VISUAL),
    ]


def biased(plan: Plan) -> list[Setting]:
    """Table 3."""
    return [Setting(f"cogent-{count}", partial(cogent_features, count), studies.biased, VISUAL) for count in (200, 20)]


def few_shot(plan: Plan) -> list[Setting]:
    """Table 4."""
    return [Setting("cub", partial(cub_features, plan.data, _encoder(plan, "cub")), studies.few_shot, VISUAL)]


def referring(plan: Plan) -> list[Setting]:
    """Table 5."""
    load = partial(clevr_features, plan.data)
    return [
        Setting(f"clevr-{n}k", load, partial(studies.referring, questions=1000 * n), WITH_CONCEPTS) for n in (10, 1)
    ]


def generalisation(plan: Plan) -> list[Setting]:
    """Table 6."""
    clevr, gqa = partial(clevr_features, plan.data), partial(gqa_features, plan.data, _encoder(plan, "gqa"))
    cub = partial(cub_features, plan.data, _encoder(plan, "cub"))
    learners = [name for name in MODELS if name not in ("mac", "vcml-random")]
    return [
        Setting(
            f"{data} {metaconcept}",
            load,
            partial(studies.generalisation, metaconcept=metaconcept),
            [*learners, PHOTOS] if data == "gqa" else learners,
        )
        for data, metaconcept, load in (
            ("clevr", "synonym", clevr),
            ("clevr", "same_kind", clevr),
            ("gqa", "synonym", gqa),
            ("gqa", "same_kind", gqa),
            ("cub", "hypernym", cub),
            ("cub", "meronym", partial(cub, with_parts=True)),
        )
    ]


def table(settings: Callable[[Plan], list[Setting]], plan: Plan) -> list[Row]:
    own = settings(plan)
    learners = dict(plan.cells([*dict.fromkeys(name for setting in own for name in setting.learners)]))
    if plan.encoder and settings in (biased, referring):
        plan.sources("clevr")  # raises, since CLEVR takes no encoder
    return [row for setting in own for row in rows(setting, [n for n in setting.learners if n in learners], plan)]


def rows(setting: Setting, learners: Sequence[str], plan: Plan) -> list[Row]:
    """One row per learner trained with metaconcept questions, and one without if it can learn from pictures."""
    if not learners:
        return []
    inputs = setting.load()
    cells = [(name, told) for name in learners for told in (True, False) if told or name in (*VISUAL, REASONER)]
    scores: dict[tuple[str, bool], list[float]] = {cell: [] for cell in cells}
    for seed in plan.seeds:
        study = setting.study(inputs.domain, plan.split, seed)
        if not (study.visual and study.verbal and study.test):
            raise BlicketError(f"{plan.data} has too few pictures or words for the questions of {setting.name}.")
        for name, told in cells:
            given = study if told else study._replace(verbal=[])
            scores[name, told].append(100 * _accuracy(name, inputs, given, plan.steps, seed))
    return [
        {
            "data": setting.name,
            "learner": name,
            "word_questions": told,
            "accuracy": round(statistics.fmean(own), 2),
            "deviation": round(statistics.stdev(own), 2) if own[1:] else None,
            "by_seed": [round(score, 2) for score in own],
        }
        for (name, told), own in scores.items()
    ]


TABLES: dict[str, Callable[[Plan], list[Row]]] = {
    "vcml-synonyms": partial(table, synonyms),
    "vcml-biased": partial(table, biased),
    "vcml-few-shot": partial(table, few_shot),
    "vcml-referring": partial(table, referring),
    "vcml-metaconcepts": partial(table, generalisation),
}


def _accuracy(learner: str, inputs: DomainFeatures, study: Study, steps: int | None, seed: int) -> float:
    if learner == REASONER:
        return taught_accuracy(inputs.domain, study)
    torch.manual_seed(seed)
    if learner == PHOTOS:
        return predicted_accuracy(inputs.domain, study, steps)
    qa_model = MODELS[learner](inputs, study)
    qa_model.learn(study, steps, seed)
    return qa_model.accuracy(study.test)


def _encoder(plan: Plan, data: str) -> str:
    return plan.sources(data)[0].encoder
