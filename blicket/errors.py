"""The errors that a user can cause. Each has a message for people, and a kind and fields for programs."""

import copy
import os
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self, TypeVar

Result = TypeVar("Result")


def with_command(advice: str, command: str) -> str:
    """For advice that the browser page has its own way to follow. The page leaves this last sentence out."""
    return f"{advice} The command is: {command}"


class BlicketError(Exception):
    """Something in the input is wrong. The message says what, where, and what to do.

    `kind` is a string that stays the same between releases. A subclass's public attributes are its fields.

    >>> error = UnknownWord('Unknown word "cueb".', "cueb", nearest=["cube"])
    >>> error.kind, error.nearest
    ('unknown_word', ('cube',))
    """

    kind: ClassVar[str] = "bad_input"

    def to_json(self) -> dict[str, Any]:
        """The kind, the message and the fields, as a dict that `json.dumps` takes.

        >>> MissingPart("Pass the encoder.", "encoder", "mine").to_json()
        {'kind': 'missing_part', 'message': 'Pass the encoder.', 'part': 'encoder', 'name': 'mine'}
        """
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        lists = {name: list(value) for name, value in fields.items() if isinstance(value, tuple)}
        return {"kind": self.kind, "message": str(self)} | fields | lists

    def with_message(self, message: str) -> Self:
        """A copy with the same kind and fields. Use it to add context: `error.with_message(f"{path}: {error}")`."""
        error = copy.copy(self)
        error.args = (message,)
        return error

    def __reduce__(self) -> tuple[Any, ...]:
        # By default, unpickling would call the constructor with the message alone.
        return Exception.__new__, (type(self), *self.args), vars(self)


class UnreadableText(BlicketError):
    """A sentence or a program cannot be read. `position` is the index in `text` where reading stopped, if known."""

    kind = "unreadable_text"

    def __init__(self, message: str, text: str | None = None, position: int | None = None) -> None:
        super().__init__(message)
        self.text, self.position = text, position


class UnknownWord(UnreadableText):
    """`word` is not in the vocabulary. `nearest` are the known words that are spelled most like it.

    `text` and `position` give its place if it stood in a sentence, and are None otherwise.
    """

    kind = "unknown_word"

    def __init__(
        self, message: str, word: str, nearest: Iterable[str] = (), text: str | None = None, position: int | None = None
    ) -> None:
        super().__init__(message, text, position)
        self.word, self.nearest = word, tuple(nearest)


class UnseenWord(BlicketError):
    """`word` is known, but has no example, so it cannot be recognised in a picture."""

    kind = "unseen_word"

    def __init__(self, message: str, word: str) -> None:
        super().__init__(message)
        self.word = word


class BadPicture(BlicketError):
    """A picture cannot be read. `path` is None if it did not come from a named file."""

    kind = "bad_picture"

    def __init__(self, message: str, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(message)
        self.path = None if path is None else os.fspath(path)


class NoTabletop(BadPicture):
    """The `tabletop` model was given another sort of picture."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(
            f"{'This picture' if path is None else os.fspath(path)} is no tabletop: it does not show plain solids on "
            "an even gray ground, which is all that the `tabletop` model sees. For photographs, make a knowledge base "
            "with `blicket init --model photos --kb FILE`.",
            path,
        )


class NeedlessPicture(BlicketError):
    """A lesson about words alone was given a picture."""

    kind = "needless_picture"


class MissingPart(BlicketError):
    """A part of the user's own is needed, and was not given, or another one was.

    `part` is its sort, such as "encoder" or "concept_function", and `name` is that of the one that is needed.
    """

    kind = "missing_part"

    def __init__(self, message: str, part: str, name: str | None = None) -> None:
        super().__init__(message)
        self.part, self.name = part, name

    @classmethod
    def not_given(cls, part: str, name: str) -> Self:
        argument = f'{part}s={{"{name}": ...}}' if part.endswith("_function") else f"{part}=..."
        message = (
            f'This needs the {part.replace("_", " ")} "{name}", of which the knowledge base stores only the name. '
            f"Pass it in Python: `Reasoner.open(path, {argument})`."
        )
        return cls(message, part, name)


class Conflict(BlicketError):
    """A statement contradicts what is stored. `facts` are the stored facts that it contradicts, in words."""

    kind = "conflict"

    def __init__(self, message: str, facts: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.facts = tuple(facts)


class KnowledgeBaseError(BlicketError):
    """The knowledge base at `path` cannot be used."""

    kind = "knowledge_base"

    def __init__(self, message: str, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(message)
        self.path = None if path is None else os.fspath(path)


class DamagedKnowledgeBase(KnowledgeBaseError):
    """The file is damaged, or is no knowledge base."""

    kind = "damaged_knowledge_base"


class BusyKnowledgeBase(KnowledgeBaseError):
    """Another process has locked the file. The same call may succeed later."""

    kind = "busy_knowledge_base"


class ReadOnly(KnowledgeBaseError):
    """The knowledge base was opened read-only, and the call would change it."""

    kind = "read_only"


class HubError(BlicketError):
    """A pretrained network cannot be downloaded, so no picture can be read."""

    kind = "download_failed"


class ModelChanged(BlicketError):
    """Another process gave the knowledge base a new model during this call."""

    kind = "model_changed"

    def __init__(self) -> None:
        super().__init__("The knowledge base was given another model meanwhile, so this was stopped. Run it again.")


def point_at(text: str, position: int, width: int = 1) -> str:
    """The line of `text` around `position`, with a caret under the place.

    >>> print(point_at("Is there cube a?", 14))
      Is there cube a?
                    ^
    """
    start = max(text.rfind("\n", 0, position) + 1, position - 70)
    line = text[start : position + 40].split("\n")[0].replace("\t", " ")
    return f"  {line}\n  {' ' * (position - start)}{'^' * max(1, min(width, 40))}"


def attempt(action: Callable[..., Result], *arguments: object) -> Result | BlicketError:
    """For one item of a batch. A hub that is down is no fault of the item, and every other would wait for it again."""
    try:
        return action(*arguments)
    except HubError:
        raise
    except BlicketError as error:
        return error
