"""Which facts a program uses more than once, and so whether its tape is exact. cpu/sharing.py finds out."""

from blicket.engine.instructions import PICK, VERIFY, Instruction
from blicket.engine.words import Words

INDEPENDENT = 0  # no fact is used twice
FACTORED = 1  # the shared facts were factored out, so the tape is exact
ENTANGLED = 2  # the tape takes shared facts for independent ones
OFF_TAPE = 3  # no instructions compute it

NO_VARIABLE = -1
OWN_VARIABLE = -2  # of a pick or a verdict: no other instruction reads it


def variable(instruction: Instruction, word: int, words: Words) -> int:
    """Numbers the variables that an instruction reads: an attribute's, a relation's, or those of a concept in none."""
    if instruction.number in (PICK, VERIFY):
        return OWN_VARIABLE
    if instruction.reads in ("attribute", "values"):
        return word
    if instruction.reads in ("relation", "pairs"):
        return len(words.attributes) + len(words.concepts) + word
    if instruction.reads != "concept":
        return NO_VARIABLE
    (places,) = (words.values == word).nonzero()
    if len(places) and words.exclusive:
        return int(words.value_starts.searchsorted(places[0], "right")) - 1  # the first attribute that has it
    return len(words.attributes) + word
