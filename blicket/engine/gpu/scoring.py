"""The kernel that scores. An instance takes a tile of one scene's objects through all of that scene's requests, so
that each embedding comes from memory once.
"""

from typing import Any, NamedTuple

import triton
import triton.language as tl

from blicket.engine import world
from blicket.engine.gpu import measures, plan
from blicket.engine.gpu.plan import Tables


class Arrays(NamedTuple):
    """A World's tensors, or their gradients."""

    objects: Any
    pairs: Any
    concepts: Any
    relations: Any
    given_concepts: Any
    given_relations: Any


class Memory(NamedTuple):
    """What the two kernels hand each other. Registers and adjoints are doubles."""

    registers: Any
    scores: Any
    picks: Any
    """For each instruction that is a hard pick, the object that it chose."""
    adjoints: Any
    score_adjoints: Any
    quadrature: Any


class Form(NamedTuple):
    """The constants for which the scoring is compiled."""

    measure: tl.constexpr
    """Its name, or "" where all scores are given."""
    pairs: tl.constexpr
    """"factored", "dense", or "" where there are none."""
    dim: tl.constexpr
    width: tl.constexpr
    """Of a word's embedding."""
    span: tl.constexpr
    """The power of two that holds `dim`."""
    tile: tl.constexpr


class Tile(NamedTuple):
    size: tl.tensor
    """Of its scene, where the next two start too."""
    first_object: tl.tensor
    first_pair: tl.tensor
    members: tl.tensor
    """[tile, 1], numbered within the scene. Some may lie past its end."""


@triton.jit
def tile_at(tables: Tables, scene: tl.tensor, first: tl.tensor, form: Form) -> Tile:
    first_object = tl.load(tables.object_starts + scene)
    size = (tl.load(tables.object_starts + scene + 1) - first_object).to(tl.int32)
    return Tile(size, first_object, tl.load(tables.pair_starts + scene), first + tl.arange(0, form.tile)[:, None])


@triton.jit
def _row(rows: tl.tensor, number: tl.tensor, form: Form) -> tl.tuple:
    """The addresses [1, span] of one embedding, and which of them are within it."""
    d = tl.arange(0, form.span)[None, :]
    return rows + number * form.dim + d, d < form.dim


@triton.jit
def _own_rows(arrays: Arrays, tile: Tile, anchor: tl.tensor, related: tl.constexpr, form: Form) -> tl.tuple:
    """Likewise [tile, span], for the objects themselves or as they are seen from an anchor."""
    if not related:
        addresses, within = _row(arrays.objects, tile.first_object + tile.members, form)
    elif form.pairs == "factored":
        addresses, within = _row(arrays.pairs, 2 * (tile.first_object + tile.members) + 1, form)
    else:
        addresses, within = _row(arrays.pairs, tile.first_pair + anchor * tile.size + tile.members, form)
    return addresses, within & (tile.members < tile.size)


@triton.jit
def _points(arrays: Arrays, tile: Tile, anchor: tl.tensor, related: tl.constexpr, form: Form) -> tl.tensor:
    addresses, within = _own_rows(arrays, tile, anchor, related, form)
    points = tl.load(addresses, within, 0.0)
    if related and form.pairs == "factored":
        addresses, within = _row(arrays.pairs, 2 * (tile.first_object + anchor), form)
        points += tl.load(addresses, within, 0.0)
    return points


@triton.jit
def _word(tables: Tables, words: tl.tensor, request: tl.tensor, form: Form) -> tl.tuple:
    """The centre and the half-widths. Lanes past `dim` hold every point."""
    addresses, within = _row(words, tl.load(tables.word + request) * (form.width // form.dim), form)
    centre = tl.load(addresses, within, 0.0)
    return centre, tl.load(addresses + form.dim, within, 1.0) if form.measure == "box" else centre


@triton.jit
def _anchors(tables: Tables, memory: Memory, tile: Tile, request: tl.tensor, related: tl.constexpr) -> tl.tuple:
    """The request's first anchor, and how many rows of scores it has."""
    first, count = 0, 1
    if related:
        pick = tl.load(tables.pick + request)
        first, count = tl.load(memory.picks + pick, pick >= 0, 0), tl.where(pick >= 0, 1, tile.size)
    return first, count


@triton.jit
def score_request(
    tables: Tables, arrays: Arrays, memory: Memory, tile: Tile, request: tl.tensor, related: tl.constexpr, form: Form
) -> None:
    first, count = _anchors(tables, memory, tile, request, related)
    given, live = tl.load(tables.given + request), tile.members < tile.size
    targets = memory.scores + tl.load(tables.target + request) + tile.members
    if given >= 0:
        sources = (arrays.given_relations if related else arrays.given_concepts) + given + tile.members
        for row in range(count):
            scores = tl.load(sources + (first + row) * tile.size, live)
            if related:
                scores = tl.where(tile.members == first + row, world.NEVER, scores)
            tl.store(targets + row * tile.size, scores, live)
    elif (form.pairs if related else form.measure) != "":
        centre, half_widths = _word(tables, arrays.relations if related else arrays.concepts, request, form)
        for row in range(count):
            points = _points(arrays, tile, first + row, related, form)
            scores = measures.score(points, centre, half_widths, memory.quadrature, form.measure, form.dim)
            if related:
                scores = tl.where(tile.members == first + row, world.NEVER, scores)
            tl.store(targets + row * tile.size, tl.maximum(scores, world.NEVER), live)


@triton.jit
def _score_adjoints(memory: Memory, places: tl.tensor, live: tl.tensor) -> tl.tensor:
    """A score that is held at NEVER has no gradient."""
    scores = tl.load(memory.scores + places, live, world.NEVER)
    return tl.where(scores > world.NEVER, tl.load(memory.score_adjoints + places, live, 0.0), 0.0).to(scores.dtype)


@triton.jit
def _pass_on(
    tables: Tables,
    arrays: Arrays,
    to: Arrays,
    memory: Memory,
    tile: Tile,
    requests: tl.tuple,
    related: tl.constexpr,
    form: Form,
) -> None:
    """Adds the adjoints of a range of requests to the gradients. The tile's own gather in registers."""
    live, to_own = tile.members < tile.size, tl.full((form.tile, form.span), 0, arrays.objects.dtype.element_ty)
    embedded: tl.constexpr = (form.pairs if related else form.measure) != ""
    for request in range(requests[0], requests[1]):
        first, count = _anchors(tables, memory, tile, request, related)
        given, places = tl.load(tables.given + request), tl.load(tables.target + request) + tile.members
        if given >= 0:
            to_given = (to.given_relations if related else to.given_concepts) + given + tile.members
            for row in range(count):
                adjoints = _score_adjoints(memory, places + row * tile.size, live)
                tl.atomic_add(to_given + (first + row) * tile.size, adjoints, live, sem="relaxed")
        elif embedded:
            centre, half_widths = _word(tables, arrays.relations if related else arrays.concepts, request, form)
            to_centre, to_half_widths = tl.zeros_like(centre), tl.zeros_like(centre)
            for row in range(count):
                by_points, by_centre, by_half_widths = measures.gradients(
                    _points(arrays, tile, first + row, related, form),
                    centre,
                    half_widths,
                    _score_adjoints(memory, places + row * tile.size, live),
                    memory.quadrature,
                    form.measure,
                    form.dim,
                )
                to_centre += tl.sum(by_centre, 0, keep_dims=True)
                to_half_widths += tl.sum(by_half_widths, 0, keep_dims=True)
                if related and form.pairs == "dense":
                    to_pairs, within_pairs = _own_rows(to, tile, first + row, related, form)
                    tl.atomic_add(to_pairs, by_points, within_pairs, sem="relaxed")
                else:
                    to_own += by_points
                if related and form.pairs == "factored":
                    to_anchor, within_anchor = _row(to.pairs, 2 * (tile.first_object + first + row), form)
                    tl.atomic_add(to_anchor, tl.sum(by_points, 0, keep_dims=True), within_anchor, sem="relaxed")
            word = tl.load(tables.word + request) * (form.width // form.dim)
            to_word, within_word = _row(to.relations if related else to.concepts, word, form)
            tl.atomic_add(to_word, to_centre, within_word, sem="relaxed")
            if form.measure == "box":
                tl.atomic_add(to_word + form.dim, to_half_widths, within_word, sem="relaxed")
    if embedded and not (related and form.pairs == "dense"):
        addresses, within = _own_rows(to, tile, 0, related, form)
        tl.store(addresses, to_own, within)


@triton.jit
def _wild(numbers: tl.tensor) -> tl.tensor:
    """1 for NaN and for what is too large."""
    return tl.where(tl.abs(numbers) < world.LARGEST, 0, 1)


@triton.jit
def _check(arrays: Arrays, tile: Tile, concepts: tl.tensor, relations: tl.tensor, form: Form) -> tl.tensor:
    """Whether any of the tile's embeddings is wild, or any in this instance's share of the words'."""
    addresses, within = _own_rows(arrays, tile, 0, False, form)
    wild = _wild(tl.load(addresses, within, 0.0))
    if form.pairs == "factored":
        addresses, within = _own_rows(arrays, tile, 0, True, form)
        wild |= _wild(tl.load(addresses, within, 0.0)) | _wild(tl.load(addresses - form.dim, within, 0.0))
    elif form.pairs == "dense":
        for anchor in range(tile.size):
            addresses, within = _own_rows(arrays, tile, anchor, True, form)
            wild |= _wild(tl.load(addresses, within, 0.0))
    rows: tl.constexpr = form.width // form.dim
    for number in range(tl.program_id(0), tl.maximum(concepts, relations) * rows, tl.num_programs(0)):
        concept, in_row = _row(arrays.concepts, number, form)
        relation, _ = _row(arrays.relations, number, form)
        wild |= _wild(tl.load(concept, in_row & (number < concepts * rows), 0.0))
        wild |= _wild(tl.load(relation, in_row & (number < relations * rows), 0.0))
    return tl.max(wild) > 0


@triton.jit
def _own_tile(tables: Tables, form: Form) -> tl.tuple:
    """This instance's tile, and where its scene's requests of each kind start."""
    scene = tl.load(tables.tile_scene + tl.program_id(0))
    tile = tile_at(tables, scene, tl.load(tables.tile_first + tl.program_id(0)).to(tl.int32), form)
    return tile, tables.request_starts + plan.KINDS * scene


@triton.jit(do_not_specialize=["concepts", "relations"])
def score(
    tables: Tables,
    arrays: Arrays,
    memory: Memory,
    wild: tl.tensor,
    concepts: tl.int32,
    relations: tl.int32,
    form: Form,
    version: tl.constexpr,
) -> None:
    """All but the requests that wait for a hard pick. Sets `wild` if an embedding is."""
    tile, starts = _own_tile(tables, form)
    if form.measure != "":  # noqa: SIM102 (settled as it compiles)
        if _check(arrays, tile, concepts, relations, form):
            tl.store(wild, 1)
    for request in range(tl.load(starts), tl.load(starts + plan.PAIRS)):
        score_request(tables, arrays, memory, tile, request, False, form)
    for request in range(tl.load(starts + plan.PAIRS), tl.load(starts + plan.PICKED)):
        score_request(tables, arrays, memory, tile, request, True, form)


@triton.jit(do_not_specialize=["copies", "concepts", "relations"])
def score_backward(
    tables: Tables,
    arrays: Arrays,
    to: Arrays,
    memory: Memory,
    copies: tl.int32,
    concepts: tl.int32,
    relations: tl.int32,
    form: Form,
    version: tl.constexpr,
) -> None:
    """Overwrites the objects' gradients, and adds to the others. The words' come in several `copies`, to be summed,
    so that all instances do not contend for the same few rows.
    """
    tile, starts = _own_tile(tables, form)
    copy = tl.program_id(0) % copies * form.width
    own = Arrays(
        to.objects,
        to.pairs,
        to.concepts + copy * concepts,
        to.relations + copy * relations,
        to.given_concepts,
        to.given_relations,
    )
    first, related, end = tl.load(starts), tl.load(starts + plan.PAIRS), tl.load(starts + plan.KINDS)
    _pass_on(tables, arrays, own, memory, tile, (first, related), False, form)
    _pass_on(tables, arrays, own, memory, tile, (related, end), True, form)
