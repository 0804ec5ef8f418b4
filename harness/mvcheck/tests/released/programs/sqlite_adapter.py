"""An mvcheck adapter for plain SQLite, where a materialized view is a table that is filled again on demand."""

import json
import sqlite3
import sys
from typing import Any

PROFILE = """
format = 1
name = "plain-sqlite"
extends = "sqlite"
capabilities = ["savepoints", "nested-views"]

[views.copy]
fresh = "on-refresh"
# The columns get no types, since SQLite would convert values to fit them.
create = ["CREATE TABLE {name} ({columns})", "INSERT INTO {name} {query}"]
refresh = ["DELETE FROM {name}", "INSERT INTO {name} {query}"]
drop = "DROP TABLE {name}"

[errors]
constraint.patterns = ["constraint failed"]
no-such-object.patterns = ["^no such"]
"""


def run(database: sqlite3.Connection, statements: list[str]) -> list[Any]:
    """Runs all of the statements or none, and returns the rows of the last."""
    if len(statements) == 1:
        return database.execute(statements[0]).fetchall()
    database.execute("SAVEPOINT template")
    try:
        return [database.execute(statement).fetchall() for statement in statements][-1]
    except sqlite3.Error:
        database.execute("ROLLBACK TO template")
        raise
    finally:
        database.execute("RELEASE template")


def main() -> None:
    path = ":memory:"
    database = sqlite3.connect(path)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        answer: dict[str, Any] = {"outcome": "done"}
        if request["op"] == "hello":
            answer = {"protocol": 1, "version": sqlite3.sqlite_version, "profile": PROFILE, "capabilities": ["restart"]}
        elif request["op"] == "execute":
            try:
                answer["rows"] = run(database, request["statements"])
            except sqlite3.Error as error:
                answer = {"outcome": "failed", "message": str(error)}
        else:  # With one connection, `open`, `disconnect` and `restart` all come to connecting again.
            if request["op"] == "open":
                path = request["directory"] + "/test.db"
            database.close()
            database = sqlite3.connect(path, isolation_level=None)
            database.execute("PRAGMA synchronous = OFF")
        print(json.dumps({"id": request["id"], **answer}, default=lambda blob: {"bytes": blob.hex()}), flush=True)


if __name__ == "__main__":
    main()
