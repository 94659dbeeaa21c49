"""A knowledge base that the last release before names made with its `photos`, from these lessons on drawings:

This is a wug. A wug is a kind of animal.       This is a dax. A dax is a kind of flowers.
This is not a wug.                              This is a glass.
A wug has a tail.                               A surfer is a kind of people.
A cumulus is a kind of clouds.                  A fep is a red thing left of a dax.
A blick is a glass bottle.
"""

import lzma
from functools import cache
from pathlib import Path

from blicket import Reasoner

EARLIER = Path(__file__).parent / "fixtures/photos-1.kb.xz"
LESSONS = 9


@cache
def _content():
    return lzma.decompress(EARLIER.read_bytes())


def open_earlier(kb, taught=True):
    kb.write_bytes(_content())
    reasoner = Reasoner.open(kb)
    if not taught:
        for _ in range(LESSONS):
            reasoner.undo()
    return reasoner
