"""Telling the user where pictures will not be judged as a lesson about a described word may suggest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from blicket.answers.answer import Answer, Learned
from blicket.common.lazy import lazy_imports
from blicket.grammar.programs import Program
from blicket.grammar.statements import Defines, Statement
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.descriptions import is_judged_by_appearance, is_phrase
from blicket.ontology.knowledge import KnowledgeBase

with lazy_imports(__name__):
    from blicket.reasoning import execution, grounding

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.models.model import Model


def of_descriptions(knowledge: KnowledgeBase, statements: Iterable[Statement]) -> Iterator[str]:
    for said in statements:
        if isinstance(said, Defines) and is_judged_by_appearance(knowledge, knowledge.concept(said.name)):
            yield f'in pictures, "{said.name}" is recognised by its own looks, and not by this description'


def of_examples(
    knowledge: KnowledgeBase, model: Callable[[], Model], learned: Iterable[Learned], scenes: Sequence[PictureScene]
) -> Iterator[str]:
    for example in (example for example in learned if example.anchor is None):
        word, scene = knowledge.meant(knowledge.concept(example.name)), scenes[example.picture]
        if not (definition := knowledge.definition(word)) or is_judged_by_appearance(knowledge, word):
            continue
        if not knowledge.embeddings.of(word):
            yield f'"{example.name}" has only a description, so a counter-example counts once it has an example too'
        elif example.holds and example.object < len(scene) and not is_phrase(knowledge, word):
            question = Program("Exist", (expand(definition, meanings(knowledge)),)), scene
            (answer,) = execution.answer_all([question], lambda: grounding.Grounding(knowledge, model()))
            if isinstance(answer, Answer) and (fits := answer.trace[-2].objects) and fits[example.object] < 0.5:
                yield (
                    f"the object in picture {example.picture + 1} does not seem to fit the description of "
                    f'"{example.name}", so it will not count as one until that is changed'
                )
