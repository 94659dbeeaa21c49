"""What lessons say. A name in a statement is a known word's main name, or a new word."""

from dataclasses import dataclass

from blicket.grammar.programs import SCENE, Program
from blicket.grammar.vocabulary import Role


@dataclass(frozen=True)
class Shows:
    """The object that `referent` picks out is an example of `name`. `Scene()` is the most prominent one."""

    name: str
    referent: Program
    holds: bool = True
    """False for a counter-example."""

    def __str__(self) -> str:
        return f'"{self.name}" {"names" if self.holds else "does not name"} {_object(self.referent)}'


@dataclass(frozen=True)
class Absent(Shows):
    """The picture has no `name`, so whatever the model takes for one is a counter-example."""

    referent: Program = SCENE
    holds: bool = False

    def __str__(self) -> str:
        return f'"{self.name}" names no object'


@dataclass(frozen=True)
class Relates:
    """The two objects are an example of "subject RELATION anchor", or a counter-example."""

    relation: str
    subject: Program
    anchor: Program
    holds: bool = True

    def __str__(self) -> str:
        return f'{_object(self.subject)} is {"" if self.holds else "not "}"{self.relation}" {_object(self.anchor)}'


def _object(referent: Program) -> str:
    return "the most prominent object" if referent == SCENE else str(referent)


@dataclass(frozen=True)
class KindOf:
    """Whatever is a `name` is a `hypernym` too."""

    name: str
    hypernym: str

    def __str__(self) -> str:
        return f'"{self.name}" is a kind of "{self.hypernym}"'


@dataclass(frozen=True)
class ValueOf:
    """`name` is a value of the attribute, as red is of color. Unlike with `KindOf`, a red thing is not a color."""

    name: str
    attribute: str

    def __str__(self) -> str:
        return f'"{self.name}" is a value of "{self.attribute}"'


@dataclass(frozen=True)
class SameKind:
    """The names are values of one attribute, which the lesson does not name."""

    names: tuple[str, ...]

    def __str__(self) -> str:
        return " and ".join(f'"{name}"' for name in self.names) + " describe the same property"


@dataclass(frozen=True)
class Synonym:
    """The two are names of one thing."""

    name: str
    other: str
    role: Role = Role.CONCEPT

    def __str__(self) -> str:
        return f'"{self.name}" is a synonym of "{self.other}"'


@dataclass(frozen=True)
class Link:
    """`first` is a part of `second`, or is related to it by one of the user's own metaconcepts."""

    first: str
    metaconcept: str
    second: str
    holds: bool = True

    def __str__(self) -> str:
        relation = "a part of" if self.metaconcept == "meronym" else f'in the relation "{self.metaconcept}" to'
        return f'"{self.first}" is {"" if self.holds else "not "}{relation} "{self.second}"'


@dataclass(frozen=True)
class Defines:
    """A `name` is whatever is among the `objects`."""

    name: str
    objects: Program

    def __str__(self) -> str:
        return f'"{self.name}" means {self.objects}'


Pointing = Shows | Relates
Statement = Pointing | KindOf | ValueOf | SameKind | Synonym | Link | Defines
