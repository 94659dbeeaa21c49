"""The changes other than lessons. Each does its slow work first, and then writes in one transaction."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from blicket.common.garbage import collector_paused
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_path
from blicket.errors import BlicketError
from blicket.models.folder import ModelFolder
from blicket.ontology.examples import file_text
from blicket.reasoning.state import State

with lazy_imports(__name__):
    from blicket.ontology import rule_book
    from blicket.ontology.importing import copying, identifying, interpreting, storing, term_labels
    from blicket.ontology.reading import files
    from blicket.reasoning import relearning, rule_lessons
    from blicket.upkeep import copies, forgetting, merging, recoding, remodelling, renaming, rule_upkeep

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.ontology.importing.report import ImportReport
    from blicket.ontology.knowledge import KnowledgeBase
    from blicket.ontology.sources import Source
    from blicket.perception.pictures import Picture
    from blicket.upkeep.outcomes import Merge, Relearning


@collector_paused()
def import_ontology(
    state: State,
    file: Path,
    language: str | None,
    context: Path | None,
    format: str | None,
    columns: Mapping[str, str | Sequence[str]],
    replaces: str | os.PathLike[str] | None,
    separate: bool,
) -> ImportReport:
    """Store the file's terms and facts, and relearn the taught words whose relatives it changed."""
    knowledge, ranking = state.knowledge, term_labels.Ranking(language)
    ontology = interpreting.interpret(files.read(file, context=context, format=format, columns=columns), ranking)
    with knowledge.transaction(write=True), ExitStack() as stack:
        if knowledge.examples.taught():  # or else NumPy and NetworkX would be imported for nothing
            stack.enter_context(relearning.relearning(knowledge, state.model))
        return storing.store(knowledge, ontology, replaces, separate)


def forget(
    state: State,
    name: str,
    examples: bool,
    example: int | None,
    counter_example: int | None,
    picture: Picture | PictureScene | None,
) -> str:
    is_all = picture is None and example is None and counter_example is None
    if examples and not is_all:
        raise BlicketError("Forget either all the examples or some of them, not both.")
    identity = None if picture is None else forgetting.PictureIdentity.of(picture)
    with state.knowledge.transaction(write=True):
        if examples:
            return forgetting.forget_examples(state.knowledge, state.model, name)
        if is_all:
            return forgetting.forget(state.knowledge, state.model, state.model_vocabulary, state.parts.functions, name)
        return forgetting.forget_shown(state.knowledge, state.model, name, (example, counter_example), identity)


def forget_fact(state: State, text: str) -> list[str]:
    with state.knowledge.transaction(write=True):
        if rules := rule_lessons.rules_in(text):
            return rule_upkeep.forget_rules(state.knowledge, state.model_vocabulary, rules)
        statements, _ = state.parser.lesson(text, state.vocabulary())
        forgetting.retract(state.knowledge, state.model, statements)
    return [str(statement) for statement in statements]


def forget_import(state: State, file: str | os.PathLike[str]) -> str:
    with state.knowledge.transaction(write=True):
        source = identifying.source_at(state.knowledge, file) or _moved_to(state.knowledge, file)
        if source is None:
            raise BlicketError(f"Nothing here was imported from {file}. `blicket history` lists the imports.")
        forgetting.retract_import(state.knowledge, state.model, state.model_vocabulary, source)
        return source.uri


def _moved_to(knowledge: KnowledgeBase, file: str | os.PathLike[str]) -> Source | None:
    """The source that has moved to this file since it was imported, if any."""
    try:
        ontology = interpreting.interpret(files.read(as_path(file)), term_labels.Ranking(None))
    except BlicketError:
        return None
    return identifying.moved_source(knowledge, ontology)


def rename(state: State, old: str, new: str) -> str:
    with state.knowledge.transaction(write=True):
        name = renaming.rename(state.knowledge, state.model_vocabulary, old, new)
        rule_book.check_rules(state.knowledge)
        return name


def merge(state: State, file: Path) -> Merge:
    with copies.borrowed(file) as theirs:
        recoder = None
        if theirs.examples.taught() or theirs.examples.denied():
            recoder = recoding.Recoder(state.model())
            recoder.prepare(theirs)
        with state.knowledge.transaction(write=True):
            if recoder and recoder.model is not state.model():  # the model was replaced meanwhile
                recoder = recoding.Recoder(state.model())
            copying.match_table_terms(state.knowledge, theirs)
            merger = merging.Merger(state.knowledge, theirs, state.model, recoder, state.model_vocabulary)
            return merger.merge(file_text(file))


def relearn(state: State) -> Relearning:
    """The parts that were given replace the file's, and its other ones stay."""
    with state.knowledge.transaction():
        name, settings = state.knowledge.model.name(), state.settings
    if not state.parts.own.fit(settings):
        folder = state.parts.own.completed(settings).applied_to(ModelFolder.read(name), state.parts.detector)
        return _move_to(state, name, folder)
    state.check_parts()
    with state.knowledge.transaction(write=True):
        return remodelling.relearn_all(state.knowledge, state.model)


def replace_model(state: State, name: str) -> Relearning:
    return _move_to(state, name, state.parts.model_folder(name))


def _move_to(state: State, name: str, folder: ModelFolder) -> Relearning:
    recoder = recoding.Recoder(state.load_model(folder.settings, folder.heads))
    recoder.prepare(state.knowledge)
    with state.knowledge.transaction(write=True):
        return remodelling.remodel(state.knowledge, name, folder, recoder, state.vocabulary)
