"""What lessons say. A name in a statement is a known word's main name, or a new word."""

from dataclasses import dataclass

from blicket.grammar.programs import Program


@dataclass(frozen=True)
class Shows:
    """The object that `referent` picks out is an example of `name`. `Scene()` is the most prominent one."""

    name: str
    referent: Program


@dataclass(frozen=True)
class KindOf:
    """Whatever is a `name` is a `hypernym` too."""

    name: str
    hypernym: str


@dataclass(frozen=True)
class ValueOf:
    """`name` is a value of the attribute, as red is of color. What is red is no color."""

    name: str
    attribute: str


@dataclass(frozen=True)
class SameKind:
    """The names are values of one attribute, which the lesson does not name."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Defines:
    """A `name` is whatever is among the `objects`."""

    name: str
    objects: Program


Statement = Shows | KindOf | ValueOf | SameKind | Defines
