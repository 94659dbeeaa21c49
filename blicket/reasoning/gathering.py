"""Recording what each answer rests on, so that it can be explained after the knowledge base has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

from blicket.answers.answer import Answer
from blicket.answers.explanation import Background, Explanation, Match, attach
from blicket.answers.records import LIKELY, POSSIBLE
from blicket.answers.sources import Sources, words_in
from blicket.common.lazy import lazy_imports
from blicket.grammar.operations import OPERATIONS, Logic
from blicket.grammar.programs import Program
from blicket.grammar.vocabulary import Role
from blicket.ontology.knowledge import KnowledgeBase

with lazy_imports(__name__):
    from blicket.answers import backgrounds
    from blicket.reasoning import grounding

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene, Scene
    from blicket.models.model import Model
    from blicket.perception.pictures import Picture

MOST_MATCHED = 6  # objects, for one step


class Answered(NamedTuple):
    question: str | Program
    picture: Picture | Scene | None
    read: Program
    """The program as it was parsed, before definitions were expanded."""
    scene: Scene | None
    """None for a question about words."""
    answer: Answer


def attach_explanations(knowledge: KnowledgeBase, batch: Sequence[Answered], model: Callable[[], Model]) -> None:
    """Call it within the transaction that answered them."""
    sources = knowledge.shared(Sources)
    explanations = [_explanation(*pair, sources) for pair in zip(batch, _backgrounds(batch), strict=True)]
    matches = _matches(knowledge, batch, explanations, model)
    for place, (asked, own) in enumerate(zip(batch, explanations, strict=True)):
        attach(replace(own, matches=tuple(matches[place])) if place in matches else own, asked.answer)


def _matches(
    knowledge: KnowledgeBase, batch: Sequence[Answered], explanations: Sequence[Explanation], model: Callable[[], Model]
) -> dict[int, list[Match]]:
    """By the answers' places. Each hypernym is scored once for the whole batch."""
    wanted, matches = defaultdict(list), defaultdict[int, list[Match]](list)
    for place, (asked, own) in enumerate(zip(batch, explanations, strict=True)):
        for word, number in dict.fromkeys(_under_hypernyms(asked.answer, own)):
            wanted[word].append((place, number, cast("PictureScene", asked.scene).features[number]))
    for word, rows in wanted.items():
        places, objects, features = zip(*rows, strict=True)
        found = knowledge.shared(grounding.Matcher, model()).matches(word, objects, features)
        for place, match in zip(places, found, strict=True):
            if match:
                matches[place].append(match)
    return matches


def _under_hypernyms(answer: Answer, explanation: Explanation) -> Iterator[tuple[str, int]]:
    """The likely objects of each step that asks a picture for a word with kinds, or else its likeliest."""
    hypernyms = {source.word for source in explanation.sources if source.kinds and explanation.background}
    for step in answer.trace:
        if OPERATIONS[step.operation].logic is Logic.FILTER and step.word in hypernyms and (members := step.objects):
            ranked = sorted(range(len(members)), key=members.__getitem__, reverse=True)[:MOST_MATCHED]
            likely = sorted(number for number in ranked if members[number] > LIKELY)
            yield from ((step.word, number) for number in likely or ranked[:1] if members[number] >= POSSIBLE)


def _backgrounds(batch: Sequence[Answered]) -> Iterator[Background | None]:
    for _, picture, _, scene, _ in batch:
        if scene is None or picture is None:
            yield None
        else:
            yield backgrounds.record(picture, scene)


def _explanation(asked: Answered, background: Background | None, sources: Sources) -> Explanation:
    question, _, read, scene, answer = asked
    text = question if isinstance(question, str) else None
    if scene is None:
        return Explanation(text, sources.of(words_in(read)))
    if background is None:  # the scene's words are its own, unless they were written out
        ran = answer.program or read
        defined = () if ran is read else sources.of_defined(words_in(read), words_in(ran))
        return Explanation(text, defined, objects=getattr(scene, "objects", ()))
    named = [(answer.value, Role.CONCEPT)] if isinstance(answer.value, str) else []
    return Explanation(text, sources.of(named + words_in(read)), background)
