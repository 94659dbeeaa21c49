"""Writing the facts, or the embeddings, to a file that other programs read."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from rdflib import Graph

from blicket.common.saving import check_target, save
from blicket.common.serializing import Serializable
from blicket.errors import BlicketError
from blicket.ontology.database import Database
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.views.rdf_store import PREFIXES, SnapshotStore, graph_of
from blicket.ontology.views.snapshot import snapshot

EXTENSIONS = {
    "turtle": (".ttl", ".turtle"),
    "json-ld": (".jsonld", ".json-ld", ".json"),
    "n-triples": (".nt", ".ntriples"),
    "rdf/xml": (".rdf", ".owl", ".xml"),
    "graphml": (".graphml",),
    "safetensors": (".safetensors",),
}
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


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


def turtle(graph: Graph, syntax: str = "turtle") -> str:
    """The graph as text. Control characters and other unprintable ones are escaped, so that it is safe to display."""
    return re.sub("[^\n -~]", lambda found: _escaped(found[0]), graph.serialize(format=syntax))


def _escaped(character: str) -> str:
    if character.isprintable():
        return character
    code = ord(character)
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"


def json_ld(graph: Graph) -> dict[str, object]:
    """The graph as JSON-LD, with its nodes sorted so that two exports can be compared."""
    from rdflib.plugins.serializers.jsonld import from_rdf

    # An IRI such as "obo:1" would be read back as an abbreviation.
    schemes = {str(node).partition(":")[0] for subject, _, other in graph for node in (subject, other)}
    context = {prefix: namespace for prefix, namespace in PREFIXES.items() if prefix not in schemes}
    document = from_rdf(graph, context)
    document.pop("@context", None)
    nodes = document.get("@graph", [document] if document else [])
    return {"@context": context, "@graph": sorted(nodes, key=lambda node: node["@id"])}


def _xml(text: str) -> str:
    """Escape the control characters that XML cannot hold, and carriage returns, which a reader would drop."""
    return NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text).replace("\r", "&#13;")


def _facts(knowledge: KnowledgeBase) -> Graph:
    return graph_of(SnapshotStore(knowledge, facts_only=True).all_triples())


def _graphml(knowledge: KnowledgeBase) -> str:
    from blicket.ontology.views.networkx_graph import graphml, network

    return _xml(graphml(network(knowledge)))


def _embeddings(knowledge: KnowledgeBase) -> bytes:
    """A tensor [embeddings, width] under each concept's name, or its IRI where the name is not its alone."""
    owned: dict[int, list[np.ndarray]] = {}
    origins: dict[int, list[str]] = {}
    for concept, origin, vector in knowledge.all_embeddings():
        owned.setdefault(concept, []).append(vector)
        origins.setdefault(concept, []).append(origin)
    keys = {c: knowledge.iri(c) if (name := knowledge.name(c)) == "__metadata__" else name for c in owned}
    concepts = {key: {"iri": knowledge.iri(concept), "origins": origins[concept]} for concept, key in keys.items()}
    settings = knowledge.settings()
    metadata: dict[str, str] = {name: settings[name] for name in ("learner", "measure") if name in settings}
    metadata |= {"model": Path(knowledge.model_name()).name, "concepts": json.dumps(concepts)}
    return safetensors.numpy.save({key: np.stack(owned[concept]) for concept, key in keys.items()}, metadata)


WRITERS: dict[str, Callable[[KnowledgeBase], str | bytes]] = {
    "turtle": lambda knowledge: turtle(_facts(knowledge)),
    "json-ld": lambda knowledge: json.dumps(json_ld(_facts(knowledge)), ensure_ascii=False, indent=2) + "\n",
    "n-triples": lambda knowledge: "".join(sorted(turtle(_facts(knowledge), "nt").splitlines(keepends=True))),
    "rdf/xml": lambda knowledge: _xml(_facts(knowledge).serialize(format="xml")),
    "graphml": _graphml,
    "safetensors": _embeddings,
}
