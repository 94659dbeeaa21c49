"""Finding the step that is likeliest to have made an answer wrong.

A step's doubt about an object is the probability that its own decision on it is wrong, given its inputs. The
sensitivity is how much the answer depends on that decision: hardly at all if a later step drops the object, or if
another object already makes the answer yes. Their product is the risk, and the weakest step has the largest total risk.

For comparisons of counts, and for selections such as "leftmost", the sensitivities are estimates: the result's doubt is
shared among the inputs in proportion to their own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blicket.answers.presumptions import preposition
from blicket.answers.records import LIKELY, AnswerData, Node
from blicket.common.tables import counted
from blicket.grammar.operations import Logic, Size, Type

SLIGHT_RISK, NEGLIGIBLE_RISK = 0.02, 0.0005
MAX_NAMED_OBJECTS = 6


class Weakness(NamedTuple):
    headline: str
    detail: str
    node: Node | None = None
    objects: tuple[int, ...] = ()
    """The objects that `detail` mentions."""
    is_slight: bool = False


NO_WEAKNESS = Weakness("No weak step", "No step has a doubt that bears on the answer.", is_slight=True)


class Risk(NamedTuple):
    node: Node
    risks: np.ndarray
    """Doubt times sensitivity, for each object or for the step's one value."""
    own_probabilities: np.ndarray
    """The step's probabilities, given its inputs."""


def weakest(answer: AnswerData, root: Node) -> Weakness:
    if answer.value is None:
        return _failure(answer, root)
    worst = max(_risks(root, np.ones(1)), key=lambda each: each.risks.sum(), default=None)
    risk = float(worst.risks.sum()) if worst else 0.0
    if 1 - answer.confidence > max(risk, NEGLIGIBLE_RISK):
        detail = f"The neural parser is {answer.confidence:.1%} sure that the question means this program."
        return Weakness("Weakest step: reading the question", detail, is_slight=1 - answer.confidence < SLIGHT_RISK)
    if worst is None or risk < NEGLIGIBLE_RISK:
        return NO_WEAKNESS
    node, place = worst.node, int(worst.risks.argmax())
    weight = "Even that hardly bears" if risk < SLIGHT_RISK else "Of all the steps' doubts, this bears most"
    detail = f"{_describe_decision(node, place, worst.own_probabilities[place])} {weight} on the answer."
    objects = () if node.step.objects is None else (place,)
    return Weakness(f"Weakest step: {node.title}", detail, node, objects, risk < SLIGHT_RISK)


def _risks(node: Node, sensitivity: np.ndarray) -> Iterator[Risk]:
    """The risks of this node and of all below it, found by propagating the sensitivity down the tree.

    `sensitivity` has an entry for each object of the node's set, or a single one for all of them or for its value.
    """
    traits, probabilities, inputs = node.program.traits, _probabilities(node), [*map(_probabilities, node.inputs)]
    doubts, full_weight = sensitivity * _doubts(node), np.ones(1)
    referents = [place for place, size in traits.presumes.items() if size in (Size.ONE, Size.ANY_ONE)]
    match traits.logic:
        case _ if not inputs:
            yield Risk(node, doubts, probabilities)
            return
        case Logic.FILTER:
            own = _conditional(probabilities, inputs[0])
            yield Risk(node, sensitivity * inputs[0] * np.minimum(own, 1 - own), own)
            sensitivities = [sensitivity * own]
        case Logic.AND:
            sensitivities = [sensitivity * inputs[1], sensitivity * inputs[0]]
        case Logic.OR:
            sensitivities = [sensitivity * (1 - inputs[1]), sensitivity * (1 - inputs[0])]
        case Logic.AND_NOT:
            sensitivities = [sensitivity * (1 - inputs[1]), sensitivity * inputs[0]]
        case Logic.EXISTS:
            sensitivities = [sensitivity * _no_other(inputs[0])]
        case Logic.IDENTITY if traits.presumes.get(0) is Size.AT_LEAST_ONE:
            sensitivities = [np.maximum(sensitivity, _no_other(inputs[0]))]
        case Logic.IDENTITY if traits.presumes:
            sensitivities = [full_weight]
        case Logic.NOT | Logic.IDENTITY:
            sensitivities = [sensitivity]
        case _ if len(referents) == len(inputs):  # without its one object, the whole question has no answer
            yield Risk(node, doubts, probabilities)
            sensitivities = [full_weight] * len(inputs)
        case _:  # the step's own doubt is what remains after subtracting that of its inputs
            total, inherited = doubts.sum(), sum(_doubts(each).sum() for each in node.inputs)
            if not traits.exact and total > inherited:
                yield Risk(node, doubts * (1 - inherited / total), probabilities)
            if traits.logic is not Logic.COUNT:
                sensitivity = _conditional(np.array([total]), np.array([inherited]))
            sensitivities = [full_weight if place in referents else sensitivity for place in range(len(inputs))]
    for each, weight in zip(node.inputs, sensitivities, strict=True):
        yield from _risks(each, weight)


def _probabilities(node: Node) -> np.ndarray:
    """The probability that each object is in the set, or of yes, or else of the step's value."""
    step = node.step
    if step.objects is not None:
        return np.array(step.objects, float)
    if node.program.type is Type.OPTION:
        return _probabilities(node.inputs[0])
    if step.value is None:  # a word, or a question that the facts leave open
        return np.full(1, 0.5 if node.program.type is Type.TRUTH else 1.0)
    if step.value is False:
        return np.array([1 - (step.probability or 0)], float)
    return np.array([step.probability], float)


def _doubts(node: Node) -> np.ndarray:
    probabilities = _probabilities(node)
    if node.program.type is Type.TRUTH and node.step.value is None:
        return np.zeros(1)
    return (
        1 - probabilities
        if node.program.type in (Type.NUMBER, Type.VALUE, Type.WORDS)
        else np.minimum(probabilities, 1 - probabilities)
    )


def _conditional(joint: np.ndarray, condition: np.ndarray) -> np.ndarray:
    return np.divide(joint, condition, out=np.zeros_like(joint), where=condition > 0).clip(0, 1)


def _no_other(members: np.ndarray) -> np.ndarray:
    """For each object, the chance that none of the others is in the set."""
    outside = np.log((1 - members).clip(min=1e-12))
    return np.exp(outside.sum() - outside)


def _describe_decision(node: Node, place: int, probability: float) -> str:
    step, word = node.step, node.step.word or ""
    if step.objects is None:
        basis = "Nothing that is stated settles it, and the model" if node.program.traits.is_about_words else "It"
        return f'{basis} is {step.probability:.1%} sure of "{node.said}".'
    anchor = np.argmax(node.inputs[0].members)
    claim = node.program.traits.claim.format(word=word, preposition=preposition(word), anchor=anchor)
    verb = "is not" if probability < LIKELY else "is"
    return f"It is {max(probability, 1 - probability):.1%} sure that object {place} {verb} {claim}."


def _failure(answer: AnswerData, root: Node) -> Weakness:
    """For a question without an answer, the step whose presumption failed."""
    nodes = sorted((node for _, node in root.rows()), key=lambda node: node.number)
    reason = f"There is no answer, since {answer.reason}."
    if answer.failed_step is None:
        node = next((node for node in nodes if node.step.probability is not None and node.step.value is None), root)
    else:
        node = nodes[answer.failed_step]
    # In a chain of filters, blame the first one that leaves no likely object.
    while node.program.traits.logic in (Logic.FILTER, Logic.IDENTITY) and not _likely(node.inputs[0]):
        node = node.inputs[0]

    members, likely, objects = node.step.objects, _likely(node), []
    if members and likely:
        objects = likely[:MAX_NAMED_OBJECTS]
        named = ", ".join(f"{number} ({members[number]:.0%})" for number in objects)
        reason += f" This step leaves {counted(len(likely), 'object')}: {named}{'.' if likely == objects else ', ...'}"
    elif members and max(members) >= SLIGHT_RISK:
        objects = [int(np.argmax(members))]
        reason += f" This step leaves no likely object. The nearest is object {objects[0]}, at {max(members):.1%}."
    elif members:
        reason += " This step leaves no object."
    return Weakness(f"It fails at: {node.title}", reason, node, tuple(objects))


def _likely(node: Node) -> list[int]:
    return [number for number, member in enumerate(node.members) if member > LIKELY]
