"""CLEVR's lists of steps to programs."""

from collections.abc import Mapping, Sequence
from typing import Any

from blicket.errors import BlicketError
from blicket.grammar.programs import Program

PLAIN = {
    "scene": "Scene",
    "relate": "Relate",
    "intersect": "Intersection",
    "union": "Union",
    "exist": "Exist",
    "count": "Count",
}
COMPARISONS = {
    "less_than": "CountLessThan",
    "greater_than": "CountGreaterThan",
    "equal_integer": "CountEqual",
}


def convert_steps(steps: Sequence[Mapping[str, Any]]) -> Program:
    if not isinstance(steps, list | tuple) or not steps:
        raise BlicketError("A CLEVR program is a list of steps: pass the question's 'program'.")
    programs: dict[int, Program] = {}
    for index, step in enumerate(steps):
        try:
            function = step["function"] if "function" in step else step["type"]
            values = step.get("value_inputs", step.get("side_inputs", []))
            programs[index] = _convert(function, tuple(programs[i] for i in step["inputs"]), *values)
        except BlicketError as error:
            raise BlicketError(f"Step {index} of the CLEVR program: {error}") from None
        except (KeyError, TypeError, AttributeError):
            raise BlicketError(
                f"Step {index} of the CLEVR program needs a 'function' or 'type', 'inputs' that are the "
                "numbers of earlier steps, and at most one of 'value_inputs'."
            ) from None
    return programs[len(steps) - 1]


def _convert(function: str, inputs: tuple[Program, ...], value: str | None = None) -> Program:
    if function in PLAIN:
        return Program(PLAIN[function], inputs, value)
    if function in COMPARISONS:
        return Program(COMPARISONS[function], _unwrapped(inputs, "Count", None))
    match function.partition("_"):
        case "unique", "", "" if len(inputs) == 1:  # the operation that takes the set picks its object
            return inputs[0]
        case "filter", _, _:
            return Program("Filter", inputs, value)
        case "same", _, attribute:
            return Program("AERelate", inputs, attribute)
        case "query", _, attribute:
            return Program("Query", inputs, attribute)
        case "equal", _, attribute:
            return Program("AEQuery", _unwrapped(inputs, "Query", attribute), attribute)
    raise BlicketError(f"CLEVR has no function {function!r} of {len(inputs)} inputs.")


def _unwrapped(inputs: tuple[Program, ...], operation: str, word: str | None) -> tuple[Program, ...]:
    """CLEVR compares counts and values; FALCON compares the sets that they come from."""
    if any((program.operation, program.word) != (operation, word) for program in inputs):
        raise BlicketError(f"It compares two results of {operation.lower()}{f'_{word}' if word else ''}.")
    return tuple(program.inputs[0] for program in inputs)
