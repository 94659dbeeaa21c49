"""The arguments that several calls share. Their descriptions go into OpenAPI and MCP's schemas."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, InstanceOf, WithJsonSchema

MOST_ITEMS = 10_000  # of a list in a request
STRICT = ConfigDict(extra="forbid")  # or a misspelt argument would be ignored


def _corners(box: Any) -> Any:
    """In a form, a box is "x0,y0,x1,y1"."""
    return box.strip("[]() ").split(",") if isinstance(box, str) else box


def _listed(value: Any) -> Any:
    """In a form, a list of one item cannot be told from the item."""
    return [value] if isinstance(value, str | bytes) else value


def about(description: str) -> Any:
    return Field(description=description)


MANY = Field(max_length=MOST_ITEMS), BeforeValidator(_listed)

Upload = Annotated[InstanceOf[bytes], WithJsonSchema({"type": "string", "format": "binary"})]
Picture = Annotated[
    InstanceOf[bytes] | str,
    WithJsonSchema(
        {"type": "string", "description": "A picture's path in a served folder or, in a form over HTTP, its file."}
    ),
]
Pictures = Annotated[list[Picture], *MANY]
Folder = Annotated[str, about("The path of a served folder, or of one within it.")]
Box = Annotated[
    list[FiniteFloat],
    Field(min_length=4, max_length=4, description="x0, y0, x1 and y1, in the upright picture's pixels."),
    BeforeValidator(_corners),
]
Boxes = Annotated[list[Box], *MANY, about("The objects, in place of those that the detector finds.")]
Name = Annotated[str, about("A word, by a label or an IRI.")]
Names = Annotated[list[str], *MANY]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Threshold = Annotated[FiniteFloat, Field(ge=0, le=1, description="Nothing is given whose probability is below this.")]
Side = Annotated[int, Field(ge=16, le=4096, description="The most pixels on the longer side.")]
Search = Annotated[str, about('A description, such as "a dog left of a car", a yes-or-no question, or a program.')]


class Facts(BaseModel):
    """A scene of stated facts, in place of a picture. What is not stated is not so."""

    model_config = STRICT
    objects: Annotated[
        list[list[str] | dict[str, Any]],
        about('For each object its words, or a dict such as {"color": "red", "ripe": 0.4, "width": 2.5}.'),
    ]
    relations: Annotated[
        list[list[int | float | str]],
        about('[0, "left", 1] says that object 0 is left of object 1. A probability may follow.'),
    ] = []
    kinds: Annotated[dict[str, list[str | float]], about("Each attribute's values.")] = {}


class Label(BaseModel):
    """The object at `box`, or else the prominent one, is a `concept` and is not an `is_not`."""

    model_config = STRICT
    picture: Picture
    concept: str | None = None
    box: Box | None = None
    is_not: Names | None = None
