"""Reading OBO with fastobo, as the triples of its standard mapping to OWL.

GO:0005634 becomes http://purl.obolibrary.org/obo/GO_0005634, unless an `idspace:` clause says otherwise. An id without
a prefix becomes http://purl.obolibrary.org/obo/ONTOLOGY#id.
"""

import io
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import fastobo

from blicket.ontology.iris import OBO, OBO_IN_OWL, OWL, PART_OF, RDF, RDFS
from blicket.ontology.reading.qualifiers import why_no_fact
from blicket.ontology.reading.sink import KIND_OF, LABEL, Sink

LINKS = {"is_a": KIND_OF, "equivalent_to": OWL.equivalentClass, "disjoint_from": OWL.disjointWith}
USED = {
    "header": {"ontology", "idspace", "import"},
    "Term": {"id", "name", "synonym", "exact_synonym", "relationship", "is_obsolete", *LINKS},
    "Typedef": {"id", "name", "xref"},
}
NOTES = {
    *("def", "comment", "xref", "xref_analog", "xref_unknown", "subset", "namespace", "property_value", "alt_id"),
    *("created_by", "creation_date", "replaced_by", "consider", "use_term", "is_anonymous", "builtin"),
}
PART_OF_ID = "BFO:0000050"
STANZA = re.compile(r"\[(\w+)\]\s*(?:!.*)?")
CLAUSE = re.compile(r"([\w.-]+)\s*:\s*(.*)")
TRAILER = re.compile(r"\\.|(\s!.*|\s\{\s*[\w:/#.-]+\s*=.*)")
QUALIFIED = re.compile(r"""(?:[^\\{!]|\\.)*+\{((?:"(?:[^"\\]|\\.)*+"?|[^}])*+)""")
QUALIFIER = re.compile(r"""(?<![\w-])([\w-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^\s,]*))""")
SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*+)"\s*(\w*)')


def read_obo(text: str, sink: Sink) -> None:
    lines = text.split("\n")
    try:
        # The space keeps a stray backslash from escaping the line break.
        plain = " \n".join([*_cleaned_lines(lines, sink), ""])
        frames = fastobo.iter(io.BytesIO(plain.encode()), threads=1)
        _Mapping(frames.header(), sink).add_frames(frames)
    except SyntaxError as error:
        number = min(error.lineno or 1, len(lines))
        sink.syntax_error("OBO", number, f"cannot read {lines[number - 1].strip()[:80]}")


def _cleaned_lines(lines: list[str], sink: Sink) -> Iterator[str]:
    """Each line reduced to what is used. fastobo is strict, and published files have invalid dates and xrefs."""
    stanza, identified = "header", True
    for number, line in enumerate(map(str.strip, lines), 1):
        plain = ""
        if clause := CLAUSE.fullmatch(line):
            tag, value = clause.groups()
            if tag in USED.get(stanza, ()):
                if not identified and tag != "id":
                    sink.syntax_error("OBO", number, f'a [{stanza}] must begin with its "id:"')
                plain, identified = _cleaned_clause(tag, value, sink), True
            elif stanza == "Term":
                sink.left_out[_why_unused(tag)] += 1
        elif heading := STANZA.fullmatch(line):
            stanza, identified = heading[1].capitalize(), False
            if stanza in USED:
                plain = f"[{stanza}]"
            else:
                sink.left_out[f"[{stanza}] stanzas, which are not classes"] += 1
        elif line and not line.startswith(("!", "#")):
            sink.syntax_error("OBO", number, f'it is neither "tag: value" nor a heading such as [Term]: {line[:80]}')
        yield plain


def _why_unused(tag: str) -> str:
    if tag in NOTES:
        return "definitions, cross-references and other notes on terms, which are not used"
    if tag.endswith("_synonym"):
        return "synonyms that are not EXACT, and so may mean something else"
    return f'"{tag}" clauses, which are not used'


def _cleaned_clause(tag: str, value: str, sink: Sink) -> str:
    if tag.endswith("synonym"):
        if not (synonym := SYNONYM.match(value)):
            return "synonym: ?"  # fails in this line, whereas an unclosed quote would fail in a later one
        if tag == "synonym" and synonym[2].upper() != "EXACT":
            sink.left_out[_why_unused("related_synonym")] += 1
            return ""
        return f'synonym: "{synonym[1]} " EXACT []'  # fastobo takes a backslash before the quote for its escape
    if "{" in value and (tag == "relationship" or tag in LINKS):
        qualified = QUALIFIED.match(value)
        if reason := qualified and why_no_fact({name: a or b for name, a, b in QUALIFIER.findall(qualified[1])}):
            sink.left_out[reason] += 1
            return ""
        value = value[: qualified.start(1) - 1].strip() if qualified else value
    if "!" in value or "{" in value:
        value = TRAILER.sub(lambda match: "" if match[1] else match[0], value).strip()
    if tag == "name":  # chemical names have unescaped braces
        return value and "name: " + re.sub(r"(\\.)|([\\{}!])", lambda match: match[1] or "\\" + match[2], value)
    if tag == "xref":
        return f"xref: {PART_OF_ID}" if value.split()[:1] == [PART_OF_ID] else ""
    if tag in ("idspace", "relationship"):
        value = " ".join(value.split()[:2])
    return f"{tag}: {value.lower() if tag == 'is_obsolete' else value}"


class _Mapping:
    def __init__(self, header: Any, sink: Sink) -> None:
        self.sink = sink
        self.idspaces = {"owl": str(OWL), "rdf": str(RDF), "rdfs": str(RDFS), "urn": "urn:"}
        ontology = quote(sink.path.name.split(".")[0], errors="replace")
        for clause in header:
            match clause.raw_tag():
                case "idspace":
                    self.idspaces[str(clause.prefix)] = str(clause.url)
                case "ontology":
                    ontology = clause.raw_value().strip()
                    own = ontology if "://" in ontology else f"{OBO}{ontology}.owl"
                    sink.add((sink.iri(own), RDF.type, OWL.Ontology))
                case "import":
                    sink.add((sink.uri, OWL.imports, (clause.raw_value().strip(), "")))
        self.unprefixed = f"{ontology if '://' in ontology else OBO + ontology}#"

    def iri(self, identifier: Any) -> str:
        if isinstance(identifier, fastobo.id.PrefixedIdent):
            prefix = identifier.prefix
            return self.sink.iri(f"{self.idspaces.get(prefix) or f'{OBO}{prefix}_'}{identifier.local}")
        if isinstance(identifier, fastobo.id.UnprefixedIdent):
            return self.sink.iri(self.unprefixed + identifier.unescaped)
        return self.sink.iri(str(identifier))

    def add_frames(self, frames: Any) -> None:
        """Add the terms, and then their relationships, whose types are declared only after the terms that use them."""
        relationships: list[tuple[str, str, str]] = []
        names: dict[str, str] = {}
        meanings = dict.fromkeys((PART_OF_ID, str(PART_OF), "part_of", "OBO_REL:part_of"), PART_OF) | {"is_a": KIND_OF}
        for frame in frames:
            if isinstance(frame, fastobo.term.TermFrame):
                relationships += self._add_term(frame)
                continue
            for clause in frame:
                if clause.raw_tag() == "name":
                    names[str(frame.id)] = clause.name.strip()
                if clause.raw_tag() == "xref" or clause.raw_value().strip() in ("part of", "part_of"):
                    meanings[str(frame.id)] = PART_OF
        for term, relationship, other in relationships:
            if relationship in meanings:
                self.sink.add((term, meanings[relationship], other))
            else:
                name = names.get(relationship, relationship)
                self.sink.left_out[f'"{name}" relationships, which are about neither kinds nor parts'] += 1

    def _add_term(self, frame: Any) -> Iterator[tuple[str, str, str]]:
        """Add the term's triples, and yield its relationships for later."""
        term, add = self.iri(frame.id), self.sink.add
        self.sink.add_class(term)
        for clause in frame:
            match clause.raw_tag():
                case "name":
                    add((term, LABEL, (clause.name.strip(), "")))
                case "synonym":
                    add((term, OBO_IN_OWL.hasExactSynonym, (clause.synonym.desc.strip(), "")))
                case "is_obsolete" if clause.obsolete:
                    self.sink.deprecate(term)
                case "relationship":
                    yield term, str(clause.typedef), self.iri(clause.term)
                case tag if tag in LINKS:
                    add((term, LINKS[tag], self.iri(clause.term)))
