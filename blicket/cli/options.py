"""The options that several commands share, and what they open or read."""

from __future__ import annotations

import inspect
import math
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from blicket.common.devices import DEVICE_VARIABLE
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_path
from blicket.errors import BlicketError, HubError, KnowledgeBaseError, attempt
from blicket.reasoner import Reasoner, remember_file

with lazy_imports(__name__):
    from blicket.perception import coco
    from blicket.perception import pictures as picture_files

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene

Item = TypeVar("Item")

DEFAULT_KB = Path("blicket.kb")
Kb = Annotated[Path, Option("--kb", envvar="BLICKET_KB", help="The knowledge base.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Pictures = Annotated[list[Path] | None, Argument(help="Picture files.", show_default=False)]
ParserChoice = Annotated[str, Option(help="auto (the grammar, and then the neural parser), grammar or neural.")]
ParserFile = Annotated[Path | None, Option(envvar="BLICKET_PARSER_FILE", help="A neural parser from `tune`.")]
DetectorChoice = Annotated[
    str | None, Option(help="detr, proposals, detr+proposals or a Mask R-CNN weights file, in place of the model's.")
]
TypedBoxes = Annotated[
    list[str] | None, Option("--box", metavar="X0,Y0,X1,Y1", help="An object's corners in pixels. Repeat it for each.")
]
BoxesFile = Annotated[Path | None, Option("--boxes", help="A COCO file that holds the pictures' boxes.")]
Seed = Annotated[int, Option(min=0, help="The seed of all random choices.")]


def kb_exists(kb: Path) -> bool:
    try:
        return as_path(kb).stat().st_size > 0
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise KnowledgeBaseError(f"Cannot use the knowledge base {kb}: {error.strerror}.", kb) from None


def open_kb(
    kb: Path,
    parser: str = "auto",
    parser_file: Path | None = None,
    detector: str | None = None,
    *,
    read_only: bool = False,
) -> Reasoner:
    """It creates no file, so that a mistyped --kb does not start a second knowledge base."""
    if not kb_exists(kb):
        raise KnowledgeBaseError(
            f"There is no knowledge base at {kb}. Make one with `blicket init`, or name one with --kb.", kb
        )
    return Reasoner.open(kb, read_only=read_only, parser=parser, parser_file=parser_file, detector=detector)


def raised(outcome: Item | BlicketError) -> Item:
    if isinstance(outcome, BlicketError):
        raise outcome
    return outcome


HELP = "cpu, cuda, cuda:1 or another torch device. The default is a GPU if one works, and for bench the CPU."
Device = Annotated[str | None, Option(envvar=DEVICE_VARIABLE, help=HELP, show_default=False)]


def with_device(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command with one more option. It reaches `find_device` through the environment, as do child processes."""

    @wraps(command)
    def run(*, device: str | None = None, **arguments: Any) -> Any:
        variables = {DEVICE_VARIABLE: device} if device else {}
        if device == "cpu" and "torch" not in sys.modules:
            variables["CUDA_VISIBLE_DEVICES"] = ""  # torch's optimisers would start CUDA even for weights on the CPU
        with _environment(variables):
            return command(**arguments)

    signature = inspect.signature(command)
    option = inspect.Parameter("device", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Device)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    run.__annotations__ = {**command.__annotations__, "device": Device}
    return run


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def parse_box(text: str) -> coco.Box:
    """
    >>> parse_box("[10, 20.5; 110 220]")
    (10.0, 20.5, 110.0, 220.0)
    """
    plain = unicodedata.normalize("NFKC", text).strip("\ufeff \t\r\n()[]'\",;")
    try:
        x0, y0, x1, y1 = map(float, re.split(r"\s*[,;]\s*|\s+", plain))
    except ValueError:
        raise BlicketError(
            f'--box takes four numbers, as in 10,20,110.5,220, and not "{text}". Decimals take a point, '
            "a box with spaces takes quotes, and each box takes a --box of its own."
        ) from None
    if not (-math.inf < x0 < x1 < math.inf and -math.inf < y0 < y1 < math.inf):
        raise BlicketError(
            f'--box "{text}" must run from the top left corner to the bottom right one: x0,y0,x1,y1, in pixels. '
            "The last two are not a width and a height."
        )
    return x0, y0, x1, y1


def with_boxes(
    reasoner: Reasoner, pictures: Sequence[Path], typed: Sequence[str], file: Path | None, detector: str | None
) -> Sequence[Path | PictureScene | BlicketError]:
    """Each picture as it is or, where boxes are given, its scene or why it has none."""
    if not typed and not file:
        return pictures
    if sum(map(bool, (typed, file, detector))) > 1:
        raise BlicketError("--box, --boxes and --detector each say where the objects are. Use one of them.")
    if not pictures:
        raise BlicketError("Boxes need a picture. Name one after the text.")
    things = [coco.Thing(parse_box(text)) for text in typed]
    entries = (
        coco.read_boxes(file, pictures) if file else [coco.Entry(picture.name, None, things) for picture in pictures]
    )
    return [attempt(_see, reasoner, *pair) for pair in zip(pictures, entries, strict=True)]


def _see(reasoner: Reasoner, picture: Path, entry: coco.Entry | BlicketError) -> PictureScene:
    if isinstance(entry, BlicketError):
        raise entry
    image = picture_files.read_picture(picture)
    entry.check_size(image.size)
    try:
        return remember_file(reasoner, reasoner.see(image, [thing.box for thing in entry.things]), picture)
    except HubError:
        raise
    except BlicketError as error:
        raise error.with_message(f"{picture}: {error}") from None
