"""The papers' notation to programs."""

import json
from functools import cache

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from blicket.errors import BlicketError, point_at
from blicket.grammar.programs import SIGNATURES, Program, usage

MAX_CHARACTERS = 50_000
ALIASES = {"Exists": "Exist"}  # FALCON writes both


class _MisplacedError(Exception):
    """Carries a token and what is wrong with it to where the whole text is known."""


@v_args(inline=True)
class _Builder(Transformer[Token, Program]):
    def call(self, name: Token, *arguments: Program | Token) -> Program:
        operation = ALIASES.get(name, str(name))
        word = arguments[-1] if arguments and isinstance(arguments[-1], Token) else None
        inputs = tuple(argument for argument in arguments if isinstance(argument, Program))
        if operation in SIGNATURES and len(inputs) + (word is not None) != len(arguments):
            raise _MisplacedError(name, f"{operation} is written {usage(operation)}.")
        try:
            return Program(operation, inputs, word and (json.loads(word) if word.type == "QUOTED" else str(word)))
        except BlicketError as error:
            raise _MisplacedError(name, str(error)) from None
        except json.JSONDecodeError:
            raise _MisplacedError(word, "This quoted name has an escape that JSON does not allow.") from None


@cache
def _parser() -> Lark:
    return Lark.open_from_package("blicket.grammar", "notation.lark", parser="lalr", transformer=_Builder())


def parse_program(text: str) -> Program:
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise BlicketError(f"A program is a text of at most {MAX_CHARACTERS:,} characters.")
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except _MisplacedError as error:
        token, problem = error.args
        raise BlicketError(f"{problem}\n{point_at(text, token.start_pos, len(token))}") from None
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        place = point_at(text, len(text) if ended else error.pos_in_stream or 0)
        raise BlicketError(
            f"Cannot read this program:\n{place}\nPrograms look like Exist(Filter(Scene(), red))."
        ) from None
