"""An upsert or a REPLACE outside a transaction does not retract the old row from a view without aggregates."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import planting
import turso
from planting import Request, Rows

leftovers: dict[str, Rows] = {}
in_transaction: set[int] = set()


def fault(sound: Callable[[Request], Rows], request: Request) -> Rows:
    def contents(view: str) -> Counter[tuple[object, ...]]:
        return Counter(map(tuple, sound({**request, "statements": [f"SELECT * FROM {view}"]})))

    statement, connection = "; ".join(request.get("statements", [])), request.get("connection", 0)
    before = {}
    if re.search(r"REPLACE INTO | DO UPDATE ", statement) and connection not in in_transaction:
        with suppress(turso.Error):
            views = sound({**request, "statements": ["SELECT name, sql FROM sqlite_schema WHERE type = 'view'"]})
            grouped = r"GROUP BY|\b(COUNT|SUM|AVG|MIN|MAX) ?\("
            before = {name: contents(name) for name, sql in views if not re.search(grouped, sql)}
    rows = sound(request)
    with suppress(turso.Error):
        for view, old in before.items():
            leftovers[view] = [*leftovers.get(view, []), *(old - contents(view)).elements()]
    if request["op"] == "open":
        leftovers.clear()
    if request["op"] in ("open", "restart"):
        in_transaction.clear()
    elif request["op"] == "disconnect" or statement in ("COMMIT", "ROLLBACK"):
        in_transaction.discard(connection)
    elif statement.startswith(("BEGIN", "SAVEPOINT")):
        in_transaction.add(connection)
    elif created := re.match(r"CREATE MATERIALIZED VIEW (\w+)", statement):
        leftovers.pop(created[1], None)
    elif read := re.fullmatch(r"SELECT (\*|c\d+(?:, c\d+)*) FROM (\w+)", statement):
        columns = [int(at) for at in re.findall(r"\d+", read[1])]
        return [*rows, *([row[at] for at in columns] or row for row in leftovers.get(read[2], []))]
    return rows


planting.around_requests(fault)
