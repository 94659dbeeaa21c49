"""A relation that was taught from examples: it holds of two boxes that lie as those of an example did."""

from collections.abc import Sequence

import numpy as np

from blicket.ontology.examples import Pair

# How far each number of a layout varies within one relation, before its examples say otherwise.
# These figures suit the relations of GQA's training photographs.
SPREADS = np.array([0.45, 0.45, 0.4, 0.6, 0.45, 0.45])
CONFIDENCE = 2  # in those, as a number of examples
REACH, DOUBT = 2.2, 0.6  # in spreads, from the nearest example. The fewer there are, the more doubt is added.
SHARPNESS = 5.0
DENIAL_RATIO = 0.85  # a toss-up, where the distance to a counter-example is this share of that to an example
NEAREST = 0.01


def taught_relation(pairs: Sequence[Pair], subjects: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes [..., 4] to the log odds [...] that the examples give, and the highest that the counter-examples leave."""
    asked = _layouts(subjects, anchors)
    shown = _layouts(*(np.array(side, np.float32) for side in [*zip(*pairs, strict=True)][1:]))
    holds = np.array([pair.holds for pair in pairs])
    examples = shown[holds]
    scatter = examples.var(0) * len(examples) if len(examples) else 0
    spreads = np.sqrt((CONFIDENCE * SPREADS**2 + scatter) / (CONFIDENCE + max(len(examples) - 1, 0)))

    def distances(layouts: np.ndarray) -> np.ndarray:
        nearest = np.full(asked.shape[:-1], np.inf)
        for layout in layouts:
            nearest = np.minimum(nearest, np.linalg.norm((asked - layout) / spreads, axis=-1))
        return nearest.clip(min=NEAREST)

    own, reach = distances(examples), REACH + DOUBT / max(len(examples), 1) ** 0.5
    ratios = distances(shown[~holds]) / own.clip(max=REACH)
    return SHARPNESS * (reach - own), 2 * SHARPNESS * np.log(ratios / DENIAL_RATIO)


def _layouts(subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Boxes [..., 4] to [..., 6], whatever their place and scale: direction, gap, sizes, and what each covers."""
    subjects, anchors = np.broadcast_arrays(subjects, anchors)
    low, high = np.stack([subjects[..., :2], anchors[..., :2]]), np.stack([subjects[..., 2:], anchors[..., 2:]])
    sides, overlap = (high - low).clip(min=1e-6), high.min(0) - low.max(0)
    sizes = np.sqrt(sides.prod(-1, keepdims=True))
    shift = -np.diff(low + high, axis=0)[0] / sides.sum(0)
    direction = shift / np.sqrt((shift**2).sum(-1, keepdims=True) + 0.25)
    gap = np.linalg.norm(overlap.clip(max=0), axis=-1, keepdims=True) / sizes.min(0)
    covered = np.sqrt(overlap.clip(min=0).prod(-1, keepdims=True)) / sizes
    return np.concatenate([direction, np.tanh(2 * gap), np.tanh(np.log(sizes[0] / sizes[1])), *covered], -1)
