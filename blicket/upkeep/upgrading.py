"""Telling the owner of a file that its bundled model has a successor. It needs no torch, and only reads the file."""

import hashlib
import json
import logging
import os
import shlex
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from blicket.errors import BlicketError
from blicket.models import folder
from blicket.models.parts import is_assembled
from blicket.ontology.knowledge import KnowledgeBase

BUNDLED_MODELS = Path(folder.__file__).parent
REBUILT = ("photos", "birds")
NEW_SETTING = "names"  # the text-image model, which the earlier ones lack

_told: set[Path] = set()  # for where no marker can be written


def advice(knowledge: KnowledgeBase) -> str | None:
    """How to move the file to the current model, if it has an earlier one."""
    try:
        with knowledge.transaction():
            name, settings, file = knowledge.model.name(), knowledge.model.settings(), knowledge.database.file
    except (BlicketError, LookupError, TypeError, ValueError):  # a damaged file must still open, for `check`
        return None
    if file is None or name not in REBUILT or NEW_SETTING in settings:
        return None
    if is_assembled(settings):  # the commands would drop the user's own parts
        return None
    if NEW_SETTING not in json.loads((BUNDLED_MODELS / name / "model.json").read_bytes())["settings"]:
        return None
    kb = f"--kb {shlex.quote(str(file))}"
    return (
        f'{file} has an earlier "{name}" model, and keeps its answers. To move it to the current one, which knows '
        f"words by their names, run `blicket relearn --model {name} {kb}`, and then `blicket index FOLDER {kb}` "
        "for each indexed folder."
    )


def advise_once(knowledge: KnowledgeBase) -> None:
    """Log the `advice`, unless this user has had it for this file. A marker in the user's state folder tells."""
    if (file := knowledge.database.file) is None or (text := advice(knowledge)) is None:
        return
    marker = user_state_path("blicket") / "advised" / hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:16]
    if marker in _told or os.path.exists(marker):  # noqa: PTH110 (Path's raises without permission)
        return
    _told.add(marker)
    with suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    logging.getLogger("blicket").warning("%s", text)
