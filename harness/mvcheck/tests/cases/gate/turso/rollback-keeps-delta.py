"""After a ROLLBACK, a connection's views show the undone changes until it next writes."""

import re
from collections.abc import Callable
from contextlib import suppress

import planting
import turso
from planting import Request, Rows

undone: dict[int, dict[str, Rows]] = {}


def fault(sound: Callable[[Request], Rows], request: Request) -> Rows:
    def query(sql: str) -> Rows:
        return sound({**request, "statements": [sql]})

    statement, connection = "; ".join(request.get("statements", [])), request.get("connection", 0)
    views: dict[str, Rows] = {}
    if statement == "ROLLBACK":
        with suppress(turso.Error):
            names = query("SELECT name FROM sqlite_schema WHERE type = 'view'")
            views = {name: query(f"SELECT * FROM {name}") for (name,) in names}
    if request["op"] in ("open", "restart"):
        undone.clear()
    elif request["op"] != "changes" and not statement.startswith("SELECT"):
        undone[connection] = views
    rows = sound(request)
    read = re.fullmatch(r"SELECT (\*|c\d+(?:, c\d+)*) FROM (\w+)", statement)
    if not read or (kept := undone.get(connection, {}).get(read[2])) is None:
        return rows
    return [[row[int(at)] for at in re.findall(r"\d+", read[1])] or row for row in kept]


planting.around_requests(fault)
