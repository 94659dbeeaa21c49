"""What a folder of classes teaches: its names as words, and its pictures as examples."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from blicket.collection import seeing
from blicket.collection.classes import LAYOUT, list_classes
from blicket.collection.reports import FolderLesson, Progress, Skipped
from blicket.collection.seeing import File
from blicket.collection.teaching import Teaching, glancing, words_for
from blicket.common.tables import one_line, printable
from blicket.errors import BlicketError
from blicket.reasoning.state import State

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.perception.scenes import Perception


def teach_folder(state: State, folder: Path, progress: Progress | None) -> FolderLesson:
    classes, skipped = list_classes(folder)
    if not classes:
        raise BlicketError(f"{folder} has no subfolder with pictures. {LAYOUT}")
    with state.knowledge.transaction():  # a wrong name is reported before the pictures are encoded
        words_for(state, classes, _refused)
    shown: dict[str, list[PictureScene]] = {}
    with state.same_model():
        for name, file, scene in _see_classes(glancing(state), classes, skipped, progress):
            shown.setdefault(name, []).append(state.remember_file(scene, file))
    if not shown:
        raise BlicketError(f"No picture in {folder} can be learned from. {skipped[-1].reason}")
    with state.knowledge.transaction(write=True):
        words = words_for(state, shown, _refused)
        teaching = Teaching(state, f"Learned from the subfolders of {one_line(folder)}")
        teaching.show_all((words[name], scene) for name, scenes in shown.items() for scene in scenes)
        lesson = teaching.lesson(skipped)
    examples = dict.fromkeys(words.values(), 0) | lesson.examples
    return FolderLesson(examples, lesson.new_words, lesson.repeated, lesson.facts, lesson.skipped)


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


def _refused(name: str, problem: str) -> BlicketError:
    return BlicketError(f'The subfolder "{printable(name)}" {problem}. Rename it or move it away. Nothing was changed.')
