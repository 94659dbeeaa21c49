"""What several commands share."""

from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from blicket.common.saving import as_path
from blicket.errors import BlicketError, KnowledgeBaseError
from blicket.reasoner import Reasoner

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


def open_kb(kb: Path, parser: str = "auto", parser_file: Path | None = None, detector: str | None = None) -> Reasoner:
    """Only `init` creates a file, so that a mistyped --kb does not start a second knowledge base."""
    if not kb_exists(kb):
        raise KnowledgeBaseError(
            f"There is no knowledge base at {kb}. Make one with `blicket init`, or name one with --kb.", kb
        )
    return Reasoner.open(kb, parser=parser, parser_file=parser_file, detector=detector)


def raised(outcome: Item | BlicketError) -> Item:
    if isinstance(outcome, BlicketError):
        raise outcome
    return outcome
