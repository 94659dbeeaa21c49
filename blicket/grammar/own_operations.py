"""Making a user's Python function an operation, with the types of its annotations."""

import inspect
import math
import re
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from blicket.errors import BlicketError
from blicket.grammar.operations import BUILT_IN, CIRCUIT, NUMBER, OBJECTS, OPERATIONS, TRUTH, VALUE, Operation, Type
from blicket.grammar.vocabulary import Role

TYPES = {bool: TRUTH, int: NUMBER, float: NUMBER, Fraction: NUMBER, str: VALUE}
DIGITS = 12  # that are kept of a float, so that results which differ by rounding alone are one answer

Function = TypeVar("Function", bound=Callable[..., Any])


def operation(function: Function) -> Function:
    """A decorator that makes a function an operation of programs, under its own name, in this process.

    The executor calls it on the possible inputs, and weighs each result by their probability. So it must be pure. It
    may return None, or divide by zero, where there is no answer.

    Args:
        function: Its parameters and its result are annotated `bool`, `int`, `float`, `Fraction` or `str`. A `str` is an
            attribute's value. `*rest` takes one or more inputs. A sole `list[...]` gets the values that a set's members
            have, in the objects' order, and is written `name(objects, attribute)`.

    >>> from blicket import Program
    >>> @operation
    ... def is_even(number: int) -> bool:
    ...     return number % 2 == 0
    >>> Program.parse("is_even(Count(Scene()))").type.value
    'yes or no'
    """
    name = getattr(function, "__name__", "")
    if not callable(function) or not re.fullmatch(r"[^\W\d]\w*", name):
        raise BlicketError(f"An operation is a function with a name, not {function!r}.")
    if name in BUILT_IN:
        raise BlicketError(f"There is an operation {name} already. Give the function another name.")
    try:
        hints, parameters = get_type_hints(function), [*inspect.signature(function).parameters.values()]
    except (NameError, TypeError, ValueError) as error:
        raise BlicketError(f"The annotations of {name} cannot be read: {error}") from None
    if not parameters or any(own.kind in (own.KEYWORD_ONLY, own.VAR_KEYWORD) for own in parameters):
        raise BlicketError(f"{name} must have parameters, and only positional ones.")
    annotations = [hints.get(own.name) for own in parameters]
    result, repeats = _type(name, "result", hints.get("return")), parameters[-1].kind is parameters[-1].VAR_POSITIONAL
    inputs: tuple[Type, ...] = (OBJECTS,)
    takes_list = len(parameters) == 1 and not repeats and get_origin(annotations[0]) in (list, Sequence)
    if takes_list:
        annotations = [next(iter(get_args(annotations[0])), None)]
    types = tuple(_type(name, f'"{own.name}"', hint) for own, hint in zip(parameters, annotations, strict=True))
    lifted = _Checked(function, annotations, result, takes_list)
    word = Role.ATTRIBUTE if takes_list else None
    OPERATIONS[name] = Operation(inputs if takes_list else types, word, result, CIRCUIT, lifted, repeats)
    return function


def _type(name: str, part: str, annotation: Any) -> Type:
    """A value that may be a name or a number is a value."""
    options = [annotation]
    if get_origin(annotation) in (Union, UnionType):
        options = [option for option in get_args(annotation) if option is not NoneType]
    elif get_origin(annotation) is Literal:
        options = [*map(type, get_args(annotation))]
    types = {TYPES.get(option) if isinstance(option, type) else None for option in options}
    if types == {NUMBER, VALUE}:
        return VALUE
    if len(types) != 1 or (found := types.pop()) is None:
        raise BlicketError(f"Annotate the {part} of {name} as bool, int, float, Fraction or str.")
    return found


class _Checked:
    """Gives the function its inputs as it annotates them, and checks what it returns."""

    def __init__(self, function: Callable[..., Any], annotations: list[Any], result: Type, takes_list: bool) -> None:
        self._function, self._annotations, self._result, self._takes_list = function, annotations, result, takes_list

    def __call__(self, *inputs: Any) -> Any:
        values, last = inputs[0] if self._takes_list else inputs, len(self._annotations) - 1
        arguments = [_as_annotated(value, self._annotations[min(place, last)]) for place, value in enumerate(values)]
        try:
            result = self._function(arguments) if self._takes_list else self._function(*arguments)
        except ZeroDivisionError:
            return None
        except Exception as error:
            problem = f"raised {type(error).__name__}: {error}. It should return None where there is no answer."
            raise BlicketError(f"{self._call(arguments)} {problem}") from error
        return self._exact(result.item() if hasattr(result, "item") else result, arguments)

    def _exact(self, result: Any, arguments: list[Any]) -> Any:
        if result is None or (self._result is VALUE and isinstance(result, str)):
            return result
        if self._result is TRUTH and result in (False, True):
            return bool(result)
        if self._result is TRUTH or not isinstance(result, Real):
            raise BlicketError(
                f"{self._call(arguments)} gave {result!r}, but is annotated to give {self._result.value}."
            )
        if isinstance(result, Integral):
            return int(result)
        if isinstance(result, Fraction):
            return result
        if float(result).is_integer() and abs(result) < 2**sys.float_info.mant_dig:
            return int(float(result))
        return Fraction(f"{result:.{DIGITS}g}") if math.isfinite(result) else None

    def _call(self, arguments: list[Any]) -> str:
        return f"{self._function.__name__}({arguments if self._takes_list else repr(arguments)[1:-1]})"


def _as_annotated(value: Any, annotation: Any) -> Any:
    if isinstance(value, str | bool):
        return value
    plain = float(value) if isinstance(value, Fraction) else value
    if annotation is str:
        return str(plain)
    return annotation(value) if annotation in (float, Fraction) else plain
