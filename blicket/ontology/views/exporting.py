"""Writing the facts, or the embeddings, to a file that other programs read."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from blicket.common.saving import as_bytes, check_target, save
from blicket.common.serializing import Serializable
from blicket.errors import BlicketError
from blicket.ontology.database import Database
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.views import syntaxes
from blicket.ontology.views.rdf_store import TripleStore
from blicket.ontology.views.snapshot import snapshot
from blicket.ontology.views.terms import Triple

EXTENSIONS = {
    "turtle": (".ttl", ".turtle"),
    "json-ld": (".jsonld", ".json-ld", ".json"),
    "n-triples": (".nt", ".ntriples"),
    "rdf/xml": (".rdf", ".owl", ".xml"),
    "graphml": (".graphml",),
    "safetensors": (".safetensors",),
}


@dataclass(frozen=True)
class Export(Serializable):
    file: Path
    format: str
    concepts: int
    """The number of concepts in the file."""


def export(database: Database, file: Path, format: str | None) -> Export:
    chosen = _choose_format(file, format)
    check_target(file)
    with snapshot(database) as knowledge:
        content = WRITERS[chosen](knowledge)
        held = "SELECT DISTINCT concept FROM embedding" if chosen == "safetensors" else "SELECT id FROM concept"
        concepts = len(knowledge.database.rows(held))
    save(file, content)
    return Export(file, chosen, concepts)


def export_digest(knowledge: KnowledgeBase, format: str) -> str | None:
    """That of the file which an export would write now, if it writes this format."""
    write = next((write for name, write in WRITERS.items() if _letters(name) == _letters(format)), None)
    return hashlib.sha256(as_bytes(write(knowledge))).hexdigest() if write else None


def _choose_format(file: Path, format: str | None) -> str:
    wanted = file.suffix if format is None else str(format)
    for name, extensions in EXTENSIONS.items():
        if _letters(wanted) in map(_letters, (name, *extensions)):
            return name
    problem = f"The name {file.name} tells no format" if format is None else f'There is no format "{format}"'
    choices = ", ".join(f"{name} ({extensions[0]})" for name, extensions in EXTENSIONS.items())
    raise BlicketError(f"{problem}. Choose one by the file's extension, or with --format: {choices}.")


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))


def _facts(syntax: Callable[[Iterable[Triple]], str]) -> Callable[[KnowledgeBase], str]:
    return lambda knowledge: syntax(TripleStore(knowledge.database, facts_only=True).all_triples())


def _graphml(knowledge: KnowledgeBase) -> str:
    from blicket.ontology.views.networkx_graph import graphml, network

    return syntaxes.valid_xml(graphml(network(knowledge)))


def _embeddings(knowledge: KnowledgeBase) -> bytes:
    """A tensor [embeddings, width] under each concept's name, or its IRI where the name is not its alone."""
    owned: dict[int, list[np.ndarray]] = {}
    origins: dict[int, list[str]] = {}
    for concept, origin, vector in knowledge.embeddings.all():
        owned.setdefault(concept, []).append(vector)
        origins.setdefault(concept, []).append(origin)
    keys = {c: knowledge.iri(c) if (name := knowledge.name(c)) == "__metadata__" else name for c in owned}
    concepts = {key: {"iri": knowledge.iri(concept), "origins": origins[concept]} for concept, key in keys.items()}
    settings = knowledge.model.settings()
    metadata: dict[str, str] = {name: settings[name] for name in ("learner", "measure") if name in settings}
    metadata |= {"model": Path(knowledge.model.name()).name, "concepts": json.dumps(concepts)}
    return safetensors.numpy.save({key: np.stack(owned[concept]) for concept, key in keys.items()}, metadata)


WRITERS: dict[str, Callable[[KnowledgeBase], str | bytes]] = {
    "turtle": _facts(syntaxes.turtle),
    "json-ld": _facts(syntaxes.json_ld),
    "n-triples": _facts(syntaxes.n_triples),
    "rdf/xml": _facts(syntaxes.rdf_xml),
    "graphml": _graphml,
    "safetensors": _embeddings,
}
