"""Rendering an explanation as HTML: a self-contained page without scripts, or a notebook's cell."""

from __future__ import annotations

import base64
import hashlib
import os
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath, PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import jinja2
from markupsafe import Markup

from blicket.answers.explanation import Background, Source, SourceEvent, SourceExample, explanation_of
from blicket.answers.records import (
    CLEAR,
    FORK,
    LAST,
    LIKELY,
    POSSIBLE,
    THROUGH,
    AnswerData,
    Box,
    Node,
    step_tree,
    value_text,
)
from blicket.answers.text import SOURCE_HEADINGS, grounds_text
from blicket.answers.weakest import Weakness, weakest
from blicket.common.lazy import importing
from blicket.common.tables import printable
from blicket.ontology.examples import Pair
from blicket.ontology.history import Origin

if TYPE_CHECKING:
    from blicket.perception.pictures import Picture

SIDE = 1000  # the picture's longer side, in the units that boxes and their numbers are drawn in
MAX_FONT_SIZE, MIN_FONT_SIZE = 28, 9
CROWDED = 20  # with more objects than this, their labels shrink

FOLDER = Path(__file__).parent
MAX_CELLS = 36  # objects in a step's row
GUIDES = {FORK: "fork", LAST: "last", THROUGH: "through", CLEAR: "clear"}


class Frame(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Figure(NamedTuple):
    width: float
    height: float
    frames: list[Frame]
    font_size: float
    jpeg: bytes | None = None
    note: str | None = None

    def label(self, number: int, letters: int) -> Frame:
        """The frame of an object's label: above its top left corner, but within the picture."""
        frame, width, height = self.frames[number], self.font_size * (0.62 * letters + 0.5), self.font_size * 1.25
        x, y = max(0, min(frame.x, self.width - width)), max(0, frame.y - height)
        return Frame(*(round(length, 1) for length in (x, y, width, height)))


def figure(boxes: Sequence[Box], background: Background | None, picture: Picture | None) -> Figure:
    """The picture with its boxes. An answer that was copied field by field has boxes, but no picture."""
    with importing:
        from blicket.answers.backgrounds import from_picture, render  # an answer about words needs no torch

    was_pipe = background and background.file and background.stamp is None  # which cannot be read again
    if picture is not None and not was_pipe:
        background = from_picture(picture, background)
    if background is None:
        return _scaled_figure(boxes, (max(box[2] for box in boxes), max(box[3] for box in boxes)))
    jpeg, note = render(background, boxes)
    return _scaled_figure(boxes, background.size)._replace(jpeg=jpeg, note=note)


def pair_figure(pair: Pair) -> Figure:
    """The two boxes of a relation's example, without a picture."""
    boxes = pair.subject, pair.anchor
    x0, y0, x1, y1 = (pick(box[side] for box in boxes) for side, pick in enumerate((min, min, max, max)))
    return _scaled_figure([(box[0] - x0, box[1] - y0, box[2] - x0, box[3] - y0) for box in boxes], (x1 - x0, y1 - y0))


def _scaled_figure(boxes: Sequence[Box], size: tuple[float, float]) -> Figure:
    def scaled(*lengths: float) -> list[float]:
        return [round(length * SIDE / max(size), 1) for length in lengths]

    frames = [Frame(*scaled(x0, y0, x1 - x0, y1 - y0)) for x0, y0, x1, y1 in boxes]
    width, height = scaled(*size)
    shrinkage = (CROWDED / max(CROWDED, len(boxes))) ** 0.4
    return Figure(width, height, frames, max(MIN_FONT_SIZE, round(MAX_FONT_SIZE * shrinkage)))


class Case(NamedTuple):
    """One answer, as the template takes it."""

    answer: AnswerData
    question: str
    name: str | None = None
    """The name of the picture's file."""
    rows: Sequence[tuple[str, Node]] = ()
    weakness: Weakness | None = None
    figure: Figure | None = None
    objects: Sequence[tuple[str, ...]] = ()
    """For a scene of facts, each object's words."""
    highlights: Sequence[str] = ()
    """For each object, the CSS classes of the steps whose sets hold it."""
    notes: Sequence[str] = ()

    def blamed(self, node: Node) -> tuple[int, ...]:
        return self.weakness.objects if self.weakness and self.weakness.node is node else ()


def page(answers: Sequence[tuple[AnswerData, Picture | None]]) -> str:
    """A whole page for the answers. Each is paired with its picture, or with None to use the recorded one."""
    return _render(answers, "step", whole=True)


def fragment(answer: AnswerData) -> str:
    return _render([(answer, None)], uuid.uuid4().hex, whole=False)  # radio buttons need a name that no other cell has


def _render(answers: Sequence[tuple[AnswerData, Picture | None]], group: str, whole: bool) -> str:
    sources = {source.word: source for answer, _ in answers for source in explanation_of(answer).sources}
    style = _style(max(len(answer.trace) for answer, _ in answers))
    return _template().render(
        cases=[_case(*pair) for pair in answers],
        sources=sorted(sources.values(), key=lambda source: source.is_built_in),
        events={stated.fact: stated.event for source in sources.values() for stated in source.facts},
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        group=group,
        whole=whole,
    )


def _case(answer: AnswerData, picture: Picture | None) -> Case:
    explanation = explanation_of(answer)
    question = explanation.question or str(answer.program or "")
    file = picture if isinstance(picture, str | os.PathLike) else explanation.background and explanation.background.file
    name = Path(file).name if file else None
    if file and name and answer.reason:
        answer = replace(answer, reason=answer.reason.replace(os.fspath(file), name))
    if not (root := step_tree(answer)):
        return Case(answer, question, name)
    rows = [*root.rows()]
    sets = [(node.number, node.members) for _, node in rows if node.members]
    objects = range(len(root.members or answer.boxes or explanation.objects))  # a program may have no set
    highlights = [" ".join(f"k{step}" for step, members in sets if members[n] > LIKELY) for n in objects]
    shown = figure(answer.boxes, explanation.background, picture) if explanation.background or answer.boxes else None
    notes = [*map(str, (*answer.fired, *explanation.matches)), *grounds_text(answer)]
    return Case(answer, question, name, rows, weakest(answer, root), shown, explanation.objects, highlights, notes)


def _style(steps: int) -> str:
    """The CSS. It highlights the class k3 while step 3 is hovered over or, if no step is, while it is selected."""
    highlights = ",\n".join(
        f".blicket .case:has(.s{n}:hover) .k{n}, .blicket .case:not(:has(.step:hover)):has(.s{n} :checked) .k{n}"
        for n in range(max(steps, 1))
    )
    return f"{(FOLDER / 'page.css').read_text('utf-8')}{highlights} {{ --lit: 1; }}\n"


def _by_event(source: Source) -> Iterator[tuple[SourceEvent, list[SourceExample], list[str]]]:
    """Each lesson, file or model, with the examples and the facts that it brought."""
    for event in dict.fromkeys(each.event for each in source.shown + source.facts):
        examples = [shown for shown in source.shown if shown.event == event]
        yield event, examples, [stated.fact for stated in source.facts if stated.event == event]


def _event_text(event: SourceEvent) -> str:
    day, text = event.time[:10], " ".join(event.text.split())
    match event.origin:
        case Origin.BUNDLED:
            return f"came with the model “{PurePath(text).name}”"
        case Origin.IMPORTED:
            return f"imported from {PurePath(unquote(text)).name} on {day}"
    return f"{event.origin} on {day}: “{text}”"


def _as_text(value: Any) -> Any:
    """Escape unprintable characters. A file's name may hold ones that cannot be encoded, or that reverse text."""
    return value if isinstance(value, Markup) else printable(value)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    environment.filters |= {
        "jpeg": lambda data: Markup(f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"),
        "percent": lambda chance: f"{chance:.0%}",
        "precisely": lambda chance: f"{chance:.1%}",
        "file_name": lambda path: PureWindowsPath(path).name,  # which parts at either slash
        "value_text": value_text,
        "event_text": _event_text,
        "by_event": _by_event,
        "pair_figure": pair_figure,
    }
    environment.globals |= {"SOURCE_HEADINGS": SOURCE_HEADINGS, "GUIDES": GUIDES, "MAX_CELLS": MAX_CELLS}
    environment.globals |= {"LIKELY": LIKELY, "POSSIBLE": POSSIBLE}
    return environment.get_template("page.html")
