"""`blicket eval taxonomy`: teach a species from one picture and no hypernym, then ask where it belongs."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from blicket.common.display import progress
from blicket.models.folder import ModelFolder, model_name
from blicket.reasoner import Reasoner
from blicket.research.datasets.corpus import SceneGraph, by_name, lineage
from blicket.research.datasets.cub import read_cub, read_parts
from blicket.research.datasets.episodes import EPISODES, CubTask
from blicket.research.features import cached_scenes
from blicket.research.one_shot import MADE_UP, Report, Verdict, accuracies, calibration_error

QUESTIONS = 5  # per answer and episode
SAID = 5  # how many known species are said to have a part, and to lack it


def taxonomy(data: Path, model: str | None, split: str, seed: int) -> Report:
    corpus, model, draw = read_cub(data / "cub"), model or "birds", Random(seed)
    task, folder, parts = CubTask(corpus), ModelFolder.read(model_name(model)), read_parts(data / "cub")
    pictures, families = by_name(task.regions), [name for name in folder.words if name.endswith("idae")]
    above = {name: lineage(name, corpus.hypernyms) for name in (*pictures, *families)}
    species = [name for name in task.splits[split] if name in pictures and {*above[name]} & {*families}]
    untrained = by_name(task.regions[number] for number in sorted({*range(len(task.regions))} - {*task.training}))
    known = [name for name in task.splits["base"] if name in untrained and name in folder.words]
    examples = [region for name in species for region in draw.sample(pictures[name], EPISODES)]
    examples += [draw.choice(untrained[name]) for name in known]
    scenes = cached_scenes([SceneGraph((1, 1), [region], []) for region in examples], folder.settings)

    verdicts: list[Verdict] = []
    rates = defaultdict(list)
    with Reasoner.open(":memory:", model) as reasoner:
        for region, scene in progress([*zip(examples, scenes, strict=True)], "Teaching and asking"):
            name, (family,) = region.name, {*above[region.name]} & {*families} or {""}
            reasoner.teach(f"This is a {MADE_UP}.", scene)
            found = reasoner.suggest(MADE_UP)
            duplicates = [one.name for one in found.duplicates if one.probability > 0.5]
            if name in known:
                rates["known_species_is_the_first_duplicate"].append(
                    [one.name for one in found.duplicates[:1]] == [name]
                )
            else:
                close = above[name][1 : above[name].index(family) + 1]
                rates["family_or_genus_in_first_three"].append(any(one.name in close for one in found.parents[:3]))
                rates["new_species_taken_for_a_duplicate"].append(bool(duplicates))
                others = [other for other in families if other != family]
                near = [other for other in others if above[other][1] == above[family][1]]
                for kind, wrong in ("any_other_family", others), ("family_of_the_same_order", near):
                    asked = {family: True} | dict.fromkeys(draw.sample(wrong, min(len(wrong), QUESTIONS)), False)
                    verdicts += _balanced(reasoner, name, kind, f'Is a {MADE_UP} a kind of "{{}}"?', asked)
                verdicts += _parts(reasoner, name, parts, known, draw)
                for fact, parent in ("true", family), ("false", draw.choice(others)):
                    reasoner.forget(MADE_UP)
                    reasoner.teach(f'This is a {MADE_UP}. It is a kind of "{parent}".', scene)
                    rates[f"{fact}_family_doubted"].append(bool(reasoner.suggest().contradicted))
            reasoner.forget(MADE_UP)
    return {
        "species": len(species),
        "families": len(families),
        **accuracies(verdicts),
        "calibration_error": calibration_error([v for v in verdicts if v.kind == "any_other_family"]),
        "calibration_error_of_parts": calibration_error([v for v in verdicts if v.kind == "parts"]),
        **{name: statistics.fmean(outcomes) for name, outcomes in rates.items()},
    }


def _balanced(reasoner: Reasoner, name: str, kind: str, question: str, truths: Mapping[str, bool]) -> list[Verdict]:
    """Ask about each word, and balance the outcomes by pairing every positive with every negative."""
    answers = reasoner.ask_many((question.format(word), None) for word in truths)
    verdicts = {
        word: Verdict(name, kind, answer.value is truths[word], answer.probability)
        for word, answer in zip(truths, answers, strict=True)
    }
    pairs = [(yes, no) for yes in truths for no in truths if truths[yes] and not truths[no]]
    return [verdicts[word] for pair in pairs for word in pair]


def _parts(
    reasoner: Reasoner, name: str, parts: Mapping[str, Mapping[str, bool]], known: Sequence[str], draw: Random
) -> Iterator[Verdict]:
    """Ask about a part that the species has and one that it lacks, after stating both of some known species."""
    sides = {
        part: [[k for k in known if has.get(k) is holds] for holds in (True, False)] for part, has in parts.items()
    }
    common = [part for part in parts if min(map(len, sides[part])) >= SAID]
    choices = [[part for part in common if parts[part].get(name) is holds] for holds in (True, False)]
    if not all(choices):
        return
    truths, question = {"dax": True, "fep": False}, f"Does a {MADE_UP} have a {{}}?"
    drawn = ([draw.sample(side, SAID) for side in sides[part]] for part in map(draw.choice, choices))
    said = dict(zip(truths, drawn, strict=True))
    reasoner.teach(" ".join(f'"{having[0]}" has a {word}.' for word, (having, _) in said.items()))
    yield from _balanced(reasoner, name, "parts_from_one_fact", question, truths)
    for word, (having, lacking) in said.items():
        reasoner.teach(f"{_listed(having)} have a {word}. {_listed(lacking)} have no {word}.")
    yield from _balanced(reasoner, name, "parts", question, truths)
    for word in truths:
        reasoner.forget(word)


def _listed(names: Iterable[str]) -> str:
    return " and ".join(f'"{name}"' for name in names)
