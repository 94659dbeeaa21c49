"""A classification against true labels: its accuracy and its confusion matrix."""

from collections import Counter
from dataclasses import dataclass

from blicket.common.serializing import Serializable
from blicket.common.tables import columns, counted, csv_text

NONE = "none of these"
WIDEST_GRID = 12  # answers; beyond this, the text lists each label's mistakes
MOST_NAMED = 3  # in one line


@dataclass(frozen=True)
class Score(Serializable):
    accuracy: float
    pictures: int
    """Those that have a label."""
    correct: dict[str, int]
    """For each label."""
    confusion: dict[str, dict[str, int]]
    """For each label, how often each answer was given. "none of these" is one."""
    too_general: int
    """The pictures that got a hypernym of their label, which counts as wrong."""
    outside: tuple[str, ...]
    """The labels that are none of the words, so that "none of these" is right for them."""
    unlabelled: int
    unmatched: tuple[str, ...]
    """The pictures that the labels name, and the folder lacks."""

    def csv(self) -> str:
        """The whole matrix, with a row for each label."""
        answers = self._answers()
        rows = ((label, *(counts.get(answer, 0) for answer in answers)) for label, counts in self.confusion.items())
        return csv_text([("label", *answers), *rows])

    def __str__(self) -> str:
        notes = {
            f"{counted(self.too_general, 'picture')} got a hypernym, which counts as wrong.": self.too_general,
            f'"{NONE}" counts as right for labels outside the words: {_some(self.outside)}.': self.outside,
            f"Left out for want of a label: {counted(self.unlabelled, 'picture')}.": self.unlabelled,
            f"Labelled, but not among the pictures: {_some(self.unmatched)}.": self.unmatched,
        }
        right = f"{sum(self.correct.values()):,} of {counted(self.pictures, 'picture')}"
        matrix = self._grid() if len(self._answers()) <= WIDEST_GRID else self._mistakes()
        lines = [*matrix, *(note for note, holds in notes.items() if holds)]
        return "\n".join([*lines, f"Accuracy: {self.accuracy:.1%} ({right})."])

    def _answers(self) -> list[str]:
        """The labels first, so that the right answers make a diagonal."""
        given = {answer for counts in self.confusion.values() for answer in counts}
        labels = [label for label in self.confusion if label not in (*self.outside, NONE)]
        return [*labels, *sorted(given - {*labels, NONE}), NONE]

    def _grid(self) -> list[str]:
        """Columns go by the numbers of the rows, since names are too wide."""
        answers = self._answers()
        numbers = {answer: str(number) for number, answer in enumerate(answers[:-1], 1)} | {NONE: "none"}
        rows = [
            (numbers.get(label, ""), label, *(str(counts.get(answer, ".")) for answer in answers))
            for label, counts in sorted(self.confusion.items(), key=lambda item: item[0] not in answers[:-1])
        ]
        others = [f"{numbers[answer]}: {answer}" for answer in answers[:-1] if answer not in self.confusion]
        grid = columns([("", "label \\ answer", *numbers.values()), *rows])
        return ["Confusion matrix:", *grid, *others]

    def _mistakes(self) -> list[str]:
        shares = {label: self.correct[label] / sum(counts.values()) for label, counts in self.confusion.items()}
        rows = [("label", "right", "other answers")]
        for label in sorted((label for label in shares if shares[label] < 1), key=shares.__getitem__):
            counts = Counter(self.confusion[label])
            right = f"{self.correct[label]} of {counts.total()}"
            del counts[NONE if label in self.outside else label]
            rows.append((label, right, _some(tuple(f"{answer} ({count})" for answer, count in counts.most_common()))))
        flawless = [f"Always right: {counted(len(shares) - len(rows) + 1, 'label')}."]
        return ["Confusion matrix, the worst first:", *columns(rows), *flawless] if rows[1:] else flawless


def _some(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
