"""Runs Turso's adapter with a fault planted in it. Turso's package and the adapter must be on PYTHONPATH."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import turso_adapter

Rows = Sequence[Sequence[Any]]
Request = dict[str, Any]


def around_requests(fault: Callable[[Callable[[Request], Rows], Request], Rows]) -> None:
    """The fault is given the sound way to handle a request, and each request."""
    sound = turso_adapter.Database.handle
    turso_adapter.Database.handle = lambda database, request: fault(lambda it: sound(database, it), request)
    turso_adapter.main()


def in_definitions(pattern: str, replacement: str) -> None:
    """Each view is made from its definition with the pattern replaced."""

    def spoilt(statement: str) -> str:
        return re.sub(pattern, replacement, statement) if statement.startswith("CREATE MATERIALIZED") else statement

    around_requests(lambda sound, it: sound({**it, "statements": [spoilt(sql) for sql in it.get("statements", [])]}))
