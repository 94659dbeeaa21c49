"""WordNet's senses of all four parts of speech, from its files in the formats of wndb(5) and cntlist(5)."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.names import fold, singulars

OFFENSIVE = ("06718862", "06717170", "07124340")  # the usage domains of ethnic slurs, disparagement and obscenity
PARTS_OF_SPEECH = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}  # by their number in a sense key


class Synset(NamedTuple):
    offset: str
    topic: int
    """The number of its lexicographer file: 5 for animals, 6 for artifacts, and so on."""
    lemmas: tuple[str, ...]
    hypernyms: tuple[str, ...]
    is_offensive: bool


class WordNet:
    """Lemmas are folded, as a vocabulary's labels are."""

    def __init__(self, folder: Path) -> None:
        if not (folder / "index.noun").is_file():
            raise BlicketError(f"{folder} is not WordNet's folder, which holds index.noun.")
        self._folder = folder
        self._synsets = {part: dict(self._data(part)) for part in ("noun", "verb")}
        self.index: dict[str, dict[str, list[str]]] = {}
        for part in PARTS_OF_SPEECH.values():
            self.index[part] = defaultdict(list)
            for fields in self._lines(f"index.{part}"):
                self.index[part][fold(fields[0])] += fields[-int(fields[2]) :]
        self.uses: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)
        """For a lemma and a part of speech, how often each sense (from 0) occurs in a tagged corpus."""
        for key, sense, count in self._lines("cntlist.rev"):
            lemma, _, rest = key.partition("%")
            self.uses[fold(lemma), PARTS_OF_SPEECH[rest[0]]][int(sense) - 1] += int(count)

    def senses(self, lemma: str, part: str = "noun") -> list[Synset]:
        """Of a noun or a verb, the commonest first."""
        return [self._synsets[part][offset] for offset in self.index[part].get(lemma, ())]

    def senses_in_any_number(self, noun: str) -> list[Synset]:
        return [sense for lemma in (fold(noun), *singulars(fold(noun))) for sense in self.senses(lemma)]

    def lineage(self, noun: Synset) -> list[Synset]:
        """The synset and its hypernyms, the nearest first."""
        found = [noun]
        for synset in found:
            found += [above for offset in synset.hypernyms if (above := self._synsets["noun"][offset]) not in found]
        return found

    def irregular(self, part: str) -> dict[str, str]:
        """Each irregular form's lemma."""
        return {fold(fields[0]): fold(fields[1]) for fields in self._lines(f"{part}.exc")}

    def antonyms(self) -> dict[str, str]:
        """Each adjective's, in its commonest sense that has one."""
        lemmas, pointers = dict[str, list[str]](), list[tuple[str, int, str, int]]()
        for offset, _, _, count, *fields in self._lines("data.adj"):
            end = 2 * int(count, 16)
            lemmas[offset] = [fold(lemma.partition("(")[0]) for lemma in fields[:end:2]]
            for start in range(end + 1, end + 1 + 4 * int(fields[end]), 4):
                symbol, target, _, words = fields[start : start + 4]
                if symbol == "!":
                    pointers.append((offset, int(words[:2], 16) - 1, target, int(words[2:], 16) - 1))
        by_sense = {(lemmas[offset][own], offset): lemmas[target][other] for offset, own, target, other in pointers}
        return {
            lemma: by_sense[lemma, offset]
            for lemma, offsets in self.index["adj"].items()
            for offset in reversed(offsets)
            if (lemma, offset) in by_sense
        }

    def licence(self) -> str:
        lines = (self._folder / "index.adv").read_text("utf-8").splitlines()
        return "".join(line.strip().partition(" ")[2] + "\n" for line in lines if line.startswith(" "))

    def _data(self, part: str) -> Iterator[tuple[str, Synset]]:
        for offset, topic, _, count, *fields in self._lines(f"data.{part}"):
            end = 2 * int(count, 16)
            pointers = fields[end + 1 : end + 1 + 4 * int(fields[end])]
            above = [target for symbol, target in zip(pointers[::4], pointers[1::4], strict=True) if symbol[0] == "@"]
            is_offensive = part == "noun" and any((";u", usage) in pairwise(pointers) for usage in OFFENSIVE)
            yield offset, Synset(offset, int(topic), tuple(fields[:end:2]), tuple(above), is_offensive)

    def _lines(self, name: str) -> Iterator[list[str]]:
        lines = (self._folder / name).read_text("utf-8").splitlines()
        return (line.partition("|")[0].split() for line in lines if not line.startswith(" "))
