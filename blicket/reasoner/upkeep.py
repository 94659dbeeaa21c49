"""Looking after a knowledge base: its history, corrections, copies and integrity."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from blicket.common.saving import as_path
from blicket.errors import BlicketError
from blicket.ontology.examples import file_text
from blicket.ontology.history import Event
from blicket.reasoner.base import ReasonerBase

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.perception.pictures import Picture
    from blicket.upkeep.reports import Merge, Relearning


class Upkeep(ReasonerBase):
    def history(self, limit: int | None = None) -> list[Event]:
        """What was done, the oldest first. With `limit`, only that many of the newest events."""
        if limit is not None and not (isinstance(limit, int) and limit >= 0):
            raise BlicketError(f"The limit is a whole number from 0 on, not {limit!r}.")
        with self._knowledge.transaction():
            return self._knowledge.history.events(limit)

    def undo(self) -> list[Event]:
        """Take back the last change, whoever made it, and give its events. Call it again to go further back."""
        with self._knowledge.database.unchecked_transaction():
            return self._knowledge.history.undo()

    def forget(
        self,
        name: str,
        *,
        example: int | None = None,
        counter_example: int | None = None,
        picture: Picture | PictureScene | None = None,
    ) -> str:
        """Drop all that was taught or bundled about a word, facts too, and give its main name. Imports stay.

        With the number of an `example` or a `counter_example`, or with a `picture`, drop only what was shown there.
        """
        from blicket.grammar.tokens import check_text
        from blicket.upkeep.forgetting import Shot, forget, forget_shown

        check_text(name)
        shot, numbers = None if picture is None else Shot.of(picture), (example, counter_example)
        with self._knowledge.transaction(write=True):
            if shot or numbers != (None, None):
                return forget_shown(self._knowledge, lambda: self._model, name, numbers, shot)
            return forget(self._knowledge, lambda: self._model, self._own_vocabulary, name)

    def forget_fact(self, text: str) -> list[str]:
        """Drop what a lesson such as "A wug is a kind of bird." states, and give it in words. The words stay."""
        from blicket.upkeep.retracting import retract

        with self._knowledge.transaction(write=True):
            statements, _ = self._parser.lesson(text, self._vocabulary())
            retract(self._knowledge, lambda: self._model, statements)
        return [*map(str, statements)]

    def forget_import(self, file: str | os.PathLike[str]) -> str:
        """Drop all that a file stated, and give its URI. It may be gone, or be named by the URI in the history."""
        from blicket.upkeep.retracting import retract_import

        with self._knowledge.transaction(write=True):
            return retract_import(self._knowledge, lambda: self._model, file)

    def rename(self, old: str, new: str) -> str:
        """Give a word or a taught relation another main name, and return that. Its IRIs and all else stay."""
        from blicket.grammar.tokens import check_text
        from blicket.upkeep.renaming import rename

        check_text(old)
        check_text(new)
        with self._knowledge.transaction(write=True):
            return rename(self._knowledge, self._own_vocabulary, old, new)

    def merge(self, file: str | os.PathLike[str]) -> Merge:
        """Add what another knowledge base was taught and has imported. Where the two disagree, this one stands."""
        from blicket.upkeep.copies import borrowed
        from blicket.upkeep.merging import Merger

        file, recoder = as_path(file), None
        with borrowed(file) as theirs:
            if theirs.examples.taught() or theirs.examples.denied():
                from blicket.upkeep.encoding import Recoder

                (recoder := Recoder(self._model)).prepare(theirs)
            with self._knowledge.transaction(write=True):
                if recoder and recoder.model is not self._model:  # it was replaced meanwhile
                    recoder = Recoder(self._model)
                merger = Merger(self._knowledge, theirs, lambda: self._model, recoder, self._own_vocabulary)
                return merger.merge(file_text(file))

    def relearn(self, model: str | os.PathLike[str] | None = None) -> Relearning:
        """Learn every taught word anew from its stored examples: under `model`, which then stays, or under its own."""
        from blicket.models.folder import ModelFolder, model_name
        from blicket.models.kinds import load_model
        from blicket.upkeep.encoding import Recoder
        from blicket.upkeep.remodelling import relearn_all, remodel

        if model is None:
            with self._knowledge.transaction(write=True):
                return relearn_all(self._knowledge, lambda: self._model)
        name = model_name(model if isinstance(model, str) else as_path(model))
        folder = ModelFolder.read(name)
        recoder = Recoder(load_model(folder.settings, folder.heads, self._device))
        recoder.prepare(self._knowledge)
        with self._knowledge.transaction(write=True):
            return remodel(self._knowledge, name, folder, recoder, self._vocabulary)

    def backup(self, file: str | os.PathLike[str]) -> None:
        """Write a whole copy to a new file, even while others are teaching. It is a knowledge base like any other."""
        from blicket.upkeep.copies import back_up

        back_up(self._knowledge.database, as_path(file))

    def check(self) -> list[str]:
        """What is wrong with the file, as sentences. None for a sound one."""
        from blicket.upkeep.checking import problems

        with self._knowledge.transaction():
            return problems(self._knowledge)
