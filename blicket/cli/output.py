"""Results as text and as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blicket.common.saving import save
from blicket.common.serializing import to_json
from blicket.common.tables import columns, printable


def show(as_json: bool, data: Any, text: object) -> None:
    print(json_text(data) if as_json else printable(text))


def json_text(data: Any) -> str:
    return json.dumps(to_json(data), indent=2)


def write_json(file: Path, data: Any) -> None:
    save(file, json_text(data) + "\n")


def report_text(report: Mapping[str, Any], indent: str = "") -> str:
    lines = []
    for key, value in report.items():
        if isinstance(value, Mapping):
            value = "\n" + report_text(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            names = [*dict.fromkeys(name for row in value for name in row)]
            cells = (tuple(str(row.get(name, "")) for name in names) for row in value)
            table = [tuple(name.replace("_", " ") for name in names), *cells]
            value = "".join(f"\n{indent}  {line}" for line in columns(table))
        elif isinstance(value, list) and all(isinstance(line, str) for line in value):
            value = "".join(f"\n{indent}  {line}" for line in value) or " none"
        else:
            value = f" {value:.4f}" if isinstance(value, float) else f" {value}"
        lines.append(f"{indent}{key.replace('_', ' ')}:{value}")
    return "\n".join(lines)
