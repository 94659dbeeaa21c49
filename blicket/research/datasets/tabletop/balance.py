"""Even answers, by turning down those that are ahead."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping

from blicket.engine.result import Value

Groups = Mapping[Hashable, int]
"""The groups that a question is in. In each, how many of the commonest answers must stay level."""


class Balance:
    """Not all answers are kept level, since one that the scenes seldom allow would hold up its whole group.

    >>> balance = Balance()
    >>> [balance.admit(answer, {"exist": 2}) for answer in (True, True, False, True)]
    [True, False, True, True]
    """

    def __init__(self) -> None:
        self._tallies: defaultdict[Hashable, Counter[Value]] = defaultdict(Counter)

    def admit(self, answer: Value, groups: Groups) -> bool:
        """Count the answer, unless it is ahead in one of the groups."""
        for group, level in groups.items():
            tally = self._tallies[group]
            if (own := tally[answer]) and sum(count >= own for count in tally.values()) < level:
                return False
        for group in groups:
            self._tallies[group][answer] += 1
        return True
