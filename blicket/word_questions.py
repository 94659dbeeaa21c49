"""Programs about words to answers. They need no scene, and so no torch."""

from collections.abc import Mapping, Sequence

from blicket.answer import Answer, Step
from blicket.errors import BlicketError
from blicket.grammar.programs import Program, Type, steps
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.metaconcepts import StatedFacts, Unknown


def is_about_words(program: Program) -> bool:
    return any(step.type is Type.WORD for step in steps(program))


def answer_about_words(program: Program, knowledge: KnowledgeBase, kinds: Mapping[str, Sequence[str]]) -> Answer:
    """`kinds` are the attributes and values of the scene that came with the question, if any."""
    if program.type is Type.WORD:
        raise BlicketError(f"{program} gives a word, which is no answer. Put it in MetaVerify.")
    if any(step.type is Type.OBJECTS for step in steps(program)):
        raise BlicketError("This question is about words and about objects at once. Ask the two apart.")
    facts = StatedFacts(knowledge, kinds)
    value = _choice(program, facts) if program.operation == "Choose" else _truth(program, facts)
    trace = tuple(Step(step.operation, step.word, None) for step in steps(program))
    if isinstance(value, Unknown):
        return Answer(None, 1.0, program, trace, reason=value.reason)
    return Answer(value, 1.0, program, trace)


def _truth(program: Program, facts: StatedFacts) -> bool | Unknown:
    """Kleene's logic: an unknown part matters only where the others leave the answer open."""
    if program.operation == "MetaVerify":
        first, second = (part.word or "" for part in program.inputs)
        return facts.verify(first, second, program.word or "")
    if program.type is not Type.TRUTH:
        raise BlicketError(f"{program} gives {program.type.value}, which is no answer. Put it in Choose.")
    parts = [_truth(part, facts) for part in program.inputs]
    if program.operation == "Not":
        return parts[0] if isinstance(parts[0], Unknown) else not parts[0]
    decisive = program.operation == "Or"
    return decisive if decisive in parts else next((part for part in parts if isinstance(part, Unknown)), not decisive)


def _choice(program: Program, facts: StatedFacts) -> str | Unknown:
    truths = {option.word or "": _truth(option.inputs[0], facts) for option in program.inputs}
    chosen = [word for word, truth in truths.items() if truth is True]
    if chosen:
        return Unknown("more than one of the options holds") if chosen[1:] else chosen[0]
    return next(
        (truth for truth in truths.values() if isinstance(truth, Unknown)), Unknown("none of the options holds")
    )
