"""The patterns of lesson_phrases.toml, as regular expressions over lower-case words that each end in a space."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

SYNTAX = {
    "(": "(?:",
    "[": "(?:",
    "]": ")?",
    "!(": "(?!",
    "&(": "(?=",
    "}": ")",
    ">": ")",
    "*": r"(?:\S+ )",
    "...": r"(?:\S+ )+?",
}


@cache
def lesson_phrases() -> dict[str, Any]:
    return tomllib.loads(files("blicket.grammar").joinpath("lesson_phrases.toml").read_text("utf-8"))


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{_regex(pattern)})")


def fits(pattern: str, words: str) -> bool:
    return bool(compiled(pattern).search(f"{words} "))


def _regex(pattern: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if (part := match[0]) == "<":
            return f"(?P<aside{match.start()}>"
        if part.startswith("@"):
            return f"(?:{_regex(lesson_phrases()['words'][part[1:]])})"
        if part.startswith("{"):
            return f"(?P<{part[1:-1]}>" + (f"{SYNTAX['...']})" if part.endswith("}") else "")
        return SYNTAX.get(part) or (part if part in ")|^$+" else f"{part} ")

    return "".join(map(translated, re.finditer(r"\{\w+[:}]|[!&]\(|\.\.\.|@?\w[\w'-]*|\S", pattern)))
