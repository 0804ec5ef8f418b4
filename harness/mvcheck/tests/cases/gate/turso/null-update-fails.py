"""An UPDATE that sets a column to NULL fails if a view sums that column."""

import re
from collections.abc import Callable

import planting
import turso
from planting import Request, Rows


def fault(sound: Callable[[Request], Rows], request: Request) -> Rows:
    for statement in request.get("statements", []):
        update = re.match(r"UPDATE (\w+) SET (.*?)( WHERE .*)?$", statement)
        if not update or not (columns := re.findall(r"(\w+) = NULL\b", update[2])):
            continue
        table, summed = update[1], rf"SUM ?\((\w+\.)?({'|'.join(columns)})\)"
        views = sound({**request, "statements": ["SELECT sql FROM sqlite_schema WHERE type = 'view'"]})
        affected = any(re.search(rf"{summed}.* FROM {table}\b", sql) for (sql,) in views)
        if affected and sound({**request, "statements": [f"SELECT 1 FROM {table}{update[3] or ''}"]}):
            raise turso.DatabaseError("Internal error: expected a number in the delta of an aggregate, found Null")
    return sound(request)


planting.around_requests(fault)
