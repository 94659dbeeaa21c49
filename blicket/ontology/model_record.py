"""The knowledge base's own copy of its model: the name, the settings and the heads. Callers hold a transaction."""

import json
import time
from collections.abc import Hashable
from typing import Any

from blicket.ontology.database import Database


class ModelRecord:
    def __init__(self, database: Database) -> None:
        self._rows, self._column = database.rows, database.column

    def add(self, name: str, settings: dict[str, Any], heads: bytes) -> None:
        self._rows("INSERT INTO model VALUES (?, ?, ?)", name, json.dumps(settings), heads)

    def replace(self, name: str, settings: dict[str, Any], heads: bytes) -> None:
        """The caller replaces the embeddings too, since the heads give them their meaning."""
        self._rows("DELETE FROM model")
        row = time.time_ns() // 1000, name, json.dumps(settings), heads  # a new rowid, for `stamp`
        self._rows("INSERT INTO model (rowid, name, settings, heads) VALUES (?, ?, ?, ?)", *row)

    def name(self) -> str:
        return str(self._column("SELECT name FROM model")[0])

    def stamp(self) -> Hashable:
        """A value that changes whenever the model is replaced, by this process or another."""
        return tuple(self._rows("SELECT rowid, settings FROM model"))

    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self._column("SELECT settings FROM model")[0]))

    def heads(self) -> bytes:
        return bytes(self._column("SELECT heads FROM model")[0])

    def has_names(self) -> bool:
        """Whether it can recognise a word by its name alone."""
        return bool(self._column("SELECT json_type(settings, '$.names') FROM model")[0])
