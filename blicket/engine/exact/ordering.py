"""The order of a diagram's variables, which decides its size."""

from collections.abc import Mapping

import numpy as np

from blicket.engine.exact.scopes import Block, Scope

OF_PAIRS = ("relation", "closer")


def variable_order(
    scope: Scope, patterns: Mapping[Block, np.ndarray], size: int, places: Mapping[int, int]
) -> list[tuple[Block, int]]:
    """The uncertain variables, from the root down. `places` has the place of each object that is a digit.

    They go object by object, so a diagram need remember only the frontier between the objects behind and those ahead.
    Where most pairs are uncertain, all objects are on that frontier, so the anchors' facts go before all the others.
    """
    uncertain = {block: np.flatnonzero(pattern.sum(1) > 1).tolist() for block, pattern in patterns.items()}
    of_pairs = [block for block in patterns if block.kind in OF_PAIRS]
    anchors_first = not scope.has_rules and any(3 * len(uncertain[block]) > size * size for block in of_pairs)
    anchors_first |= any(block.kind == "central" for block in patterns)
    ranks = _ranks([patterns[block][:, 0].reshape(size, size) for block in of_pairs], size, places)

    def height(variable: tuple[Block, int]) -> tuple[float, ...]:
        block, number = variable
        depth = scope.depths.get(block, 0) if anchors_first else 0
        if block.kind in ("pick", "value", "verdict"):
            return (np.inf,)
        if block.kind == "answer":
            return 0, number * size, -1
        if block.kind not in OF_PAIRS:
            return depth, ranks[number % size], np.inf
        anchor, other = ranks[number // size], ranks[number % size]
        if not anchors_first:
            return depth, max(anchor, other), min(anchor, other)
        return (depth, anchor, other) if block.word in scope.outgoing else (depth, other, anchor)

    return sorted(((block, number) for block in uncertain for number in uncertain[block]), key=height, reverse=True)


def _ranks(relations: list[np.ndarray], size: int, places: Mapping[int, int]) -> list[int]:
    """Digits go by their places. Other objects go by their numbers, unless another order keeps neighbours closer."""
    if places:
        return [places.get(thing, -1) * size + thing for thing in range(size)]
    anchors, others = np.nonzero(np.any(relations, 0)) if relations else ((), ())
    if len(anchors):
        from scipy.sparse import csr_array  # it takes a while to import
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        ranks = reverse_cuthill_mckee(csr_array(np.any(relations, 0))).argsort()
        if 1.2 * np.abs(ranks[anchors] - ranks[others]).sum() < np.abs(np.subtract(anchors, others)).sum():
            return [*ranks.tolist()]
    return [*range(size)]
