"""Results as the plain values that JSON has. `--json` prints these, and a server can send them."""

import json
from collections.abc import Mapping
from functools import singledispatch
from pathlib import PurePath
from typing import Any


class Serializable:
    """The base class of results."""

    def to_json(self) -> Any:
        """The public fields as plain dicts, lists, strings and numbers: what the command prints with `--json`.

        Example:
            json.dumps(reasoner.ask("Is there a wug?", "tray.jpg").to_json())
        """
        return _public_fields(self)


@singledispatch
def to_json(value: object) -> Any:
    """A result, or any nesting of results and plain values. Other types register their own form.

    >>> to_json({"file": PurePath("a.jpg"), "box": (0, 0, 9.5, 9), 1: None})
    {'file': 'a.jpg', 'box': [0, 0, 9.5, 9], '1': None}
    """
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | PurePath):
        return str(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key) if isinstance(key, str) else json.dumps(key): to_json(item) for key, item in value.items()}
    if isinstance(value, Serializable):
        return value.to_json()
    return _public_fields(value)


def _public_fields(value: object) -> dict[str, Any]:
    return {name: to_json(field) for name, field in vars(value).items() if not name.startswith("_")}
