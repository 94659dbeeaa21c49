"""Parsing programs that are written in the papers' notation, with the grammar in notation.lark."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar, cast

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from blicket.errors import BlicketError, UnreadableText, point_at
from blicket.grammar.operations import NUMBER, OPERATIONS, Operation, usage

MAX_CHARACTERS = 50_000
ALIASES = {"Exists": "Exist"}  # FALCON writes both

Node = TypeVar("Node")


class _TokenError(Exception):
    """Holds a token and its problem. `parse_notation` catches it and shows the token's place in the text."""


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def __init__(self, build: Callable[..., Any]) -> None:
        super().__init__()
        self._build = build

    def call(self, name: Token, *arguments: Any) -> Any:
        operation = ALIASES.get(name, str(name))
        if operation in OPERATIONS and NUMBER in OPERATIONS[operation].inputs:
            arguments = (*self._with_constants(OPERATIONS[operation], arguments),)
        word = arguments[-1] if arguments and isinstance(arguments[-1], Token) else None
        inputs = tuple(argument for argument in arguments if not isinstance(argument, Token))
        if operation in OPERATIONS and len(inputs) + (word is not None) != len(arguments):
            raise _TokenError(name, f"{operation} is written {usage(operation)}.")
        try:
            return self._build(operation, inputs, word and (json.loads(word) if word.type == "QUOTED" else str(word)))
        except BlicketError as error:
            raise _TokenError(name, str(error)) from None
        except json.JSONDecodeError:
            raise _TokenError(word, "This quoted name has an escape that JSON does not allow.") from None

    def _with_constants(self, traits: Operation, arguments: tuple[Any, ...]) -> Iterator[Any]:
        """A bare number, where a program that gives one is due, is short for Number(...)."""
        for place, argument in enumerate(arguments):
            due = (
                traits.inputs[min(place, len(traits.inputs) - 1)]
                if traits.repeats or place < len(traits.inputs)
                else None
            )
            is_bare = due is NUMBER and isinstance(argument, Token) and re.fullmatch(r"-?[0-9.]+", argument)
            yield self.call(argument.update(value="Number"), argument) if is_bare else argument


@cache
def _parser(build: Callable[..., Any]) -> Lark:
    return Lark.open_from_package("blicket.grammar", "notation.lark", parser="lalr", transformer=_Builder(build))


def parse_notation(text: str, build: Callable[[str, tuple[Node, ...], str | None], Node]) -> Node:
    """`build` makes each node from its operation, its inputs and its word, and checks their types."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise UnreadableText(f"A program is a text of at most {MAX_CHARACTERS:,} characters.")
    try:
        return cast(Node, _parser(build).parse(text))
    except _TokenError as error:
        token, problem = error.args
        place = point_at(text, token.start_pos, len(token))
        raise UnreadableText(f"{problem}\n{place}", text, token.start_pos) from None
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text) if ended else error.pos_in_stream or 0
    # Raised out here, so that it does not carry Lark's parser: Dask pickles an error with its context.
    advice = "Programs look like Exist(Filter(Scene(), red))."
    raise UnreadableText(f"Cannot read this program:\n{point_at(text, position)}\n{advice}", text, position)
