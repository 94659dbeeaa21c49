"""What a folder of classes teaches: its names as words, and its pictures as examples."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from blicket.collection import seeing
from blicket.collection.classes import LAYOUT, list_classes
from blicket.collection.reports import FolderLesson, Progress, Skipped
from blicket.collection.seeing import File
from blicket.common.tables import printable
from blicket.errors import BlicketError, attempt
from blicket.grammar.lesson_names import MAX_NAME_CHARACTERS
from blicket.grammar.programs import SCENE
from blicket.grammar.statements import Shows
from blicket.grammar.tokens import check_text
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.ontology.examples import Example
from blicket.ontology.knowledge import KnowledgeBase
from blicket.perception.detectors.choice import WHOLE_PICTURES
from blicket.reasoning.state import State
from blicket.reasoning.teach import teach_statements

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.perception.scenes import Perception


def teach_folder(state: State, folder: Path, progress: Progress | None) -> FolderLesson:
    classes, skipped = list_classes(folder)
    if not classes:
        raise BlicketError(f"{folder} has no subfolder with pictures. {LAYOUT}")
    with state.knowledge.transaction():  # a wrong name is reported before the pictures are encoded
        _words_for(classes, state.vocabulary(), state.knowledge)
    shown: dict[str, list[PictureScene]] = {}
    with state.same_model():
        perception = state.perception()
        if state.model().has_regions and state.parts.detector is None:
            perception = replace(perception, detector=WHOLE_PICTURES)
        for name, file, scene in _see_classes(perception, classes, skipped, progress):
            shown.setdefault(name, []).append(state.remember_file(scene, file))
    if not shown:
        raise BlicketError(f"No picture in {folder} can be learned from. {skipped[-1].reason}")
    with state.knowledge.transaction(write=True):
        return _teach_classes(state, shown, skipped)


def _words_for(names: Collection[str], vocabulary: Vocabulary, knowledge: KnowledgeBase) -> dict[str, str]:
    """The known word that each name is, or else the name. `cats` is the word "cat", unless `cat` is there too."""
    for name in names:
        if len(name) > MAX_NAME_CHARACTERS or isinstance(attempt(check_text, name), BlicketError):
            raise _refused(name, f"needs a name in UTF-8, of at most {MAX_NAME_CHARACTERS} printable characters")
    spelt = {word for name in names for word in vocabulary.matches(name, inflect=False)}
    words = {}
    for name in names:
        noun = knowledge.noun_named(name, beside=[*names])
        found = vocabulary.matches(noun, inflect=False) or [w for w in vocabulary.matches(noun) if w not in spelt]
        if len(found) > 1:
            raise _refused(name, f"names {len(found)} concepts: {' and '.join(word.name for word in found)}")
        if found and found[0].role is not Role.CONCEPT:
            raise _refused(name, f"names {found[0].role.with_article}, which is not learned from one object")
        words[name] = found[0].name if found else name
    return words


def _see_classes(
    perception: Perception, classes: dict[str, list[File]], skipped: list[Skipped], progress: Progress | None
) -> Iterator[tuple[str, Path, PictureScene]]:
    """Each picture's class, file and prominent object. It is slow, so hold no transaction. Adds to `skipped`."""
    names = {file: name for name, files in classes.items() for file in files}
    report = progress or (lambda done, total: None)
    report(done := 0, len(names))
    for outcomes in seeing.see_files(perception, [*names], thumbnails=True):
        for file, seen in outcomes.items():
            if isinstance(seen, BlicketError):
                skipped.append(Skipped(str(file.path), str(seen)))
            elif not len(seen):
                skipped.append(Skipped(str(file.path), f"No object was found in {file.path}."))
            else:
                yield names[file], file.path, seen.only([seen.prominent])  # so that a large folder takes little room
        report(done := done + len(outcomes), len(names))


def _teach_classes(state: State, shown: dict[str, list[PictureScene]], skipped: list[Skipped]) -> FolderLesson:
    lessons, examples, repeated = [], dict[str, int](), 0
    for name, word in _words_for(shown, state.vocabulary(), state.knowledge).items():
        if untaught := _untaught(state.knowledge, word, shown[name]):
            lessons.append(teach_statements(state, f'This is a "{word}".', [Shows(word, SCENE)], untaught))
        examples[word] = examples.get(word, 0) + len(untaught)
        repeated += len(shown[name]) - len(untaught)
    new_words = tuple(word for lesson in lessons for word in lesson.new_words)
    facts = tuple(dict.fromkeys(fact for lesson in lessons for fact in lesson.facts))
    return FolderLesson(examples, new_words, repeated, facts, tuple(skipped))


def _untaught(knowledge: KnowledgeBase, word: str, scenes: Iterable[PictureScene]) -> list[PictureScene]:
    """The scenes that are not yet examples of the word, without duplicates."""
    concept = knowledge.meant(knowledge.concept(word)) if knowledge.is_known(word) else None
    untaught: dict[str, PictureScene] = {}
    for scene in scenes:
        example = Example(scene.features[0], scene.crops[0], scene.boxes[0], scene.picture_hash)
        if concept not in knowledge.examples.shown_as(example, True):
            untaught.setdefault(scene.picture_hash, scene)
    return [*untaught.values()]


def _refused(name: str, problem: str) -> BlicketError:
    return BlicketError(f'The subfolder "{printable(name)}" {problem}. Rename it or move it away. Nothing was changed.')
