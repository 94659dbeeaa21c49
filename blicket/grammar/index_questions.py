"""Questions about all the indexed pictures, such as "How many pictures have a dog?". Each holds a search."""

import re
from typing import Literal, NamedTuple

from blicket.grammar.captions import PHOTOS

OPENINGS: dict[Literal["count", "list", "any"], str] = {
    "count": r"how\s+many | count | what\s+is\s+the\s+number\s+of",
    "list": r"which | what | list | in\s+which",
    "any": r"(is|are)\s+there | do\s+(i|we)\s+have | (do|does|is|are)(?=\s+any\b)",
}
WHERE = r"in\s+(the|my|this|our)\s+(index|library|collection|folder|album)"
IDLE = rf"\s+(are\s+there | do\s+(i|we)\s+have | (are\s+)?{WHERE} | are\s+indexed | in\s+(all|total))\b"
QUESTION = re.compile(
    rf"""\s* (in\s+(?=how))? ({"|".join(f"(?P<{asks}>{opening})" for asks, opening in OPENINGS.items())})\s+
         ((?P<one>an?) \s+ | any\s+)? (of\s+)? ((the|my|our|these|all)\s+)* (indexed\s+)?
         (?P<kind>((?!(is|are|does|do|of|in|on|with|have|has|an?|the|this)\b)\S+\s+){{0,4}}?)
         (?P<photos>{PHOTOS})\b (?P<rest>.*?) [\s?.!]*""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
LINK = re.compile(
    r"""\s+ ((that|which)\s+)? (
          (?P<denied>(do\s+not | does\s+not | do(es)?n['’]?t)\s+(have|show|contain|include)(\s+any)? | lacks? | without)
        | (are\s+|is\s+)?(of|with) | have | has | (show|contain|include|depict|feature)s? | showing | containing
        | (where\s+)? (there\s+(is|are) | (is|are)\s+there)
        | (?P<said>(are|is|were|was)(?!\s+(a|an|the)\b)) | are | is
        ) \s+""",
    re.IGNORECASE | re.VERBOSE,
)


class IndexQuestion(NamedTuple):
    asks: str
    """A key of `OPENINGS`."""
    search: str
    """Empty for all the pictures."""


def index_question(text: object) -> IndexQuestion | None:
    """None for any other question.

    >>> index_question("How many of my photos don't show a dog?")
    IndexQuestion(asks='count', search='photos without a dog')
    """
    if not isinstance(text, str) or not (found := QUESTION.fullmatch(" ".join(text.split()))):
        return None
    asks, kind = next(filter(found.group, OPENINGS)), found["kind"].strip()
    rest = re.sub(IDLE, "", found["rest"], flags=re.IGNORECASE | re.VERBOSE)
    if not rest:  # "Is there a picture?" asks for one on a wall
        is_plural = found["photos"].lower().endswith("s")
        return IndexQuestion(asks, kind and f"{kind} photos") if is_plural else None
    if not (link := LINK.match(rest)):
        return IndexQuestion(asks, f"{kind} photos{rest}".strip()) if re.match(r"(?i) (taken|from) ", rest) else None
    shown = re.sub(r"(?i)\s+in\s+(it|them)$", "", rest[link.end() :])
    if link["denied"]:
        return IndexQuestion(asks, f"{kind} photos without {shown}".strip())
    if link["said"] is not None:  # "are blurry", "were taken at night"
        is_adjective = not re.match(r"(?i)(taken|from|at|in|on)\b", shown)
        return IndexQuestion(asks, (f"{kind} {shown} photos" if is_adjective else f"{kind} photos {shown}").strip())
    return IndexQuestion(asks, f"{kind} photos of {shown}".strip())
