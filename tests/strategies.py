"""Random well-typed programs and scenes."""

from hypothesis import strategies as st

from blicket import Program, Scene
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.grammar.operations import CIRCUIT, FALCON_OPERATIONS, OPERATIONS, Type
from blicket.grammar.programs import SCENE
from blicket.grammar.vocabulary import Role

CONCEPTS = [value for values in CLEVR_KINDS.values() for value in values]
WORDS = {Role.CONCEPT: CONCEPTS, Role.ATTRIBUTE: list(CLEVR_KINDS), Role.RELATION: CLEVR_RELATIONS}
CLEVR_WORDS = {role: st.sampled_from(words) for role, words in WORDS.items()}
# Facts have no kinds to classify and no halves, lists take a reasoner, and questions about words need no scene.
ON_TAPES = [name for name, operation in OPERATIONS.items() if operation.lowering != CIRCUIT]
ON_SCENES = [name for name in ON_TAPES if name not in ("Classify", "Word", "MetaVerify", "Kinds", "List", "Half")]
FURTHER_OPERATIONS = [name for name in ON_SCENES if name not in (*FALCON_OPERATIONS, "Option", "Times")]


def programs(words=CLEVR_WORDS):
    def applications(sets, gives_sets):
        return st.one_of(
            st.builds(
                Program, st.just(name), st.tuples(*[sets] * len(signature.inputs)), words.get(signature.word, st.none())
            )
            for name, signature in FALCON_OPERATIONS.items()
            if signature.inputs and (signature.result is Type.OBJECTS) == gives_sets
        )

    filtered = st.builds(Program, st.just("Filter"), st.just((SCENE,)), words[Role.CONCEPT])
    sets = st.recursive(st.just(SCENE) | filtered, lambda sets: applications(sets, True), max_leaves=4)
    return applications(sets, False) | sets


def random_program(draw, operation, depth):
    """Ends in `operation`, with any others down to `depth`. Hypothesis is too slow for thousands of these."""

    def part(kind):
        if kind is Type.OBJECTS and (depth <= 0 or draw.random() < 0.4):
            return draw.choice([SCENE, *[Program("Filter", (SCENE,), draw.choice(CONCEPTS))] * 3])
        names = [name for name in ON_SCENES if OPERATIONS[name].result is kind]
        return random_program(draw, draw.choice(names) if depth > 0 else names[0], depth - 1)

    signature = OPERATIONS[operation]
    kinds = signature.inputs + signature.inputs[-1:] * (signature.repeats and draw.randint(0, 1))
    words = WORDS | {Role.ANY: CONCEPTS, Role.NUMBER: "01239", None: [None]}
    return Program(operation, tuple(map(part, kinds)), draw.choice(words[signature.word]))


def random_record(draw):
    """On a coarse grid, so that there are ties."""
    kinds = [CLEVR_KINDS[kind] for kind in ("size", "color", "material", "shape")]
    places = draw.sample([(x, y) for x in range(-2, 3) for y in range(-2, 3)], draw.randint(0, 8))
    return placed_record([(" ".join(map(draw.choice, kinds)), place) for place in places])


def placed_record(things):
    """A CLEVR scene of (description, (x, y)), with x to the right and y away from the camera."""
    record, places = clevr_record(*(description for description, _ in things)), [place for _, place in things]
    for thing, (x, y) in zip(record["objects"], places, strict=True):
        height, depth = 0.7 if thing["size"] == "large" else 0.35, 11 + 0.85 * y
        thing["3d_coords"] = [x, y, height]
        thing["pixel_coords"] = [240 + 525 * x / depth, 160 - 525 * (0.5 * y + 0.85 * height) / depth, depth]
    for name, (axis, sign) in {"left": (0, -1), "right": (0, 1), "front": (1, -1), "behind": (1, 1)}.items():
        record["relationships"][name] = [
            [j for j, other in enumerate(places) if sign * other[axis] > sign * anchor[axis]] for anchor in places
        ]
    return record


def clevr_record(*descriptions):
    """A CLEVR scene of objects such as "small red rubber cube", from left to right and from front to back."""
    numbers = range(len(descriptions))
    before, after = [list(numbers[:i]) for i in numbers], [list(numbers[i + 1 :]) for i in numbers]
    return {
        "objects": [dict(zip(("size", "color", "material", "shape"), d.split(), strict=True)) for d in descriptions],
        "relationships": {"left": before, "right": after, "front": before, "behind": after},
    }


descriptions = st.tuples(*(st.sampled_from(CLEVR_KINDS[kind]) for kind in ("size", "color", "material", "shape")))
fact_scenes = st.lists(descriptions.map(" ".join), max_size=6).map(lambda row: Scene.from_clevr(clevr_record(*row)))
