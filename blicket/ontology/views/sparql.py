"""Answering a SPARQL query: pyoxigraph evaluates it in a worker process, which is sent the triples that it needs."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from numbers import Real

from blicket.errors import BlicketError
from blicket.ontology.database import Database
from blicket.ontology.views import faults
from blicket.ontology.views.demand import Demand
from blicket.ontology.views.patterns import Parser, Query, Unreadable
from blicket.ontology.views.query_result import QueryResult, read_result
from blicket.ontology.views.rdf_store import OLDEST_FORMAT, TripleStore
from blicket.ontology.views.snapshot import snapshot
from blicket.ontology.views.terms import Term, Triple, expanded
from blicket.ontology.views.tokens import Token, respelled, tokens_of
from blicket.ontology.views.workers import Contents, Deadline, Worker, worker_for

MAX_CHARACTERS = 1_000_000
# Looking triples up costs several times as much for each as reading all of a predicate's. So a predicate is loaded
# whole once its lookups pass this number and this share of the concepts.
FEW_LOOKUPS, SHARE_OF_LOOKUPS = 300, 0.1
# pyoxigraph matches a path of length zero only at a term of its store, so an absent constant is lent a triple.
STAND_IN = expanded("blicket:standIn")


def evaluate(database: Database, query: str, timeout: float) -> QueryResult:
    """It does not import rdflib, which would take a third of a lookup's time on the command line."""
    if not isinstance(query, str) or len(query) > MAX_CHARACTERS:
        raise BlicketError(f"A query is a text of at most {MAX_CHARACTERS:,} characters.")
    if not isinstance(timeout, Real) or not timeout > 0:
        raise BlicketError(f"The timeout is a number of seconds above 0, not {timeout!r}.")
    text = respelled(query)
    tokens = tokens_of(text)
    faults.refuse_unwanted(tokens)
    with worker_for(database) as worker:
        deadline = Deadline(float(timeout))

        def ask(stand_ins: str = "", is_dry_run: bool = False) -> tuple[str, bytes]:
            kind, content = worker.query(text, deadline, stand_ins, is_dry_run)
            if kind == "syntax":
                raise faults.syntax_error(text, tokens, content)
            if kind == "evaluation":
                raise BlicketError(f"The query cannot be evaluated: {content[:200]}")
            return kind, content

        with database.transaction():
            worker.turn_to(database)
        stand_ins = worker.contents.served.get(text)
        if stand_ins is None:
            _check_regular_expressions(worker, tokens, deadline)
            if (patterns := _patterns(tokens)) is None:
                ask(is_dry_run=True)  # so that a fault is reported before every triple is loaded
            stand_ins = _lines((STAND_IN, STAND_IN, term) for term in _load(worker, database, patterns, deadline))
            worker.contents.remember(text, stand_ins)
        kind, content = ask(stand_ins)
    return read_result(kind, content.decode(), tokens)


def _patterns(tokens: list[Token]) -> Query | None:
    try:
        return Parser(tokens).query()
    except (Unreadable, RecursionError):
        return None


def _check_regular_expressions(worker: Worker, tokens: list[Token], deadline: Deadline) -> None:
    """pyoxigraph would match nothing with one that it cannot compile, and say nothing."""
    for pattern in faults.regular_expressions(tokens):
        test = f'ASK {{ BIND(REGEX("", {pattern}) AS ?matches) FILTER BOUND(?matches) }}'
        if worker.query(test, deadline, is_dry_run=True) == ("ASK", b"false"):
            raise BlicketError(
                f"The query cannot be evaluated: {pattern[:200]} is not a valid regular expression. "
                "Lookaheads, lookbehinds and backreferences are not supported."
            )


def _load(worker: Worker, database: Database, query: Query | None, deadline: Deadline) -> set[Term]:
    """Send the triples that the query needs and the worker lacks. Returns `Demand.absent`."""
    with ExitStack() as copies:
        with database.transaction():
            worker.turn_to(database)  # again, in the transaction that reads the triples
            is_old = database.version() < OLDEST_FORMAT
            store = TripleStore(copies.enter_context(snapshot(database)).database if is_old else database)
            demand = _demand(store, query, worker.contents, _budget(database))
            missing = [predicate for predicate in store.predicates if predicate in demand.whole - worker.contents.whole]
            if missing and not is_old:  # this may take seconds, and writers should not wait for it
                store = TripleStore(copies.enter_context(snapshot(database)).database)
        # pyoxigraph lists the last triple first.
        for predicate in reversed(missing):
            deadline.left()
            worker.load(_lines((subject, predicate, other) for subject, other in reversed(store.pairs(predicate))))
            worker.contents.whole.add(predicate)
    worker.load(_lines(triple for triple in reversed(demand.triples) if triple[1] not in worker.contents.whole))
    return demand.absent


def _budget(database: Database) -> int:
    return FEW_LOOKUPS + int(SHARE_OF_LOOKUPS * (database.column("SELECT max(id) FROM concept")[0] or 0))


def _demand(store: TripleStore, query: Query | None, contents: Contents, budget: int) -> Demand:
    demand = Demand(store, query, budget=0)
    if demand.whole <= contents.whole:
        return demand
    demand = Demand(store, query, budget)
    contents.cost.update(demand.cost)
    demand.whole.update(predicate for predicate in demand.cost if contents.cost[predicate] > budget)
    return demand


def _lines(triples: Iterable[Triple]) -> str:
    return "".join([f"{subject} {predicate} {other} .\n" for subject, predicate, other in triples])
