"""Which of GQA's things have which others as parts. Few pairs are labelled so, but a part lies inside its whole."""

from collections import Counter
from collections.abc import Collection, Sequence

from blicket.datasets.corpus import Region, SceneGraph

INSIDE, LARGEST = 0.9, 0.5  # of a part's area; of its whole's
LEAST_COUNT, LEAST_SHARE = 2, 0.05  # of a whole's objects, which must show the part


def contained_parts(graphs: Sequence[SceneGraph], wholes: Collection[str]) -> dict[str, dict[str, bool]]:
    """For each part, the wholes that often hold one, and those that never do."""
    objects = [(whole, graph.regions) for graph in graphs for whole in graph.regions if whole.name in wholes]
    counts = Counter(whole.name for whole, _ in objects)
    held = Counter(
        (name, whole.name)
        for whole, others in objects
        for name in sorted({part.name for part in others if _is_inside(part, whole)} - {whole.name})
    )
    often = [
        (part, whole) for (part, whole), count in held.items() if count >= max(LEAST_COUNT, LEAST_SHARE * counts[whole])
    ]
    parts = {part: {whole: False for whole in counts if (part, whole) not in held} for part, _ in often}
    for part, whole in often:
        parts[part][whole] = True
    return parts


def _is_inside(part: Region, whole: Region) -> bool:
    common = *map(max, part.box[:2], whole.box[:2]), *map(min, part.box[2:], whole.box[2:])
    return _area(common) >= INSIDE * _area(part.box) and _area(part.box) <= LARGEST * _area(whole.box)


def _area(box: Sequence[float]) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)
