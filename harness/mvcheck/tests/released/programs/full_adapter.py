"""The parts of protocol 1 that the tutorial's adapter leaves out. Requests are logged to requests.jsonl."""

import json
import sqlite3
import sys
import time
from typing import Any

from sqlite_adapter import PROFILE, run

CAPABILITIES = [
    *("restart", "crash", "users", "change-feed", "log-metadata", "table-restore", "automatic-logs"),
    *("reports-refresh-method", "disposable"),
]
VALUES = [
    *(None, True, -5, {"decimal": "1.50"}, 2.5, {"float": "1"}, "text", {"bytes": "00ff"}),
    *({"date": "2024-02-29"}, {"timestamp": "2024-02-29 12:00:00"}),
]


def execute(database: sqlite3.Connection, statements: list[str]) -> dict[str, Any]:
    if "every_value" in statements[0]:
        return {"rows": [VALUES]}
    if "dies" in statements[0]:
        return {"outcome": "unknown", "message": "the engine died"}
    if "dawdles" in statements[0]:
        time.sleep(20)
        return {"rows": [[1]]}
    try:
        rows = run(database, statements)
    except sqlite3.IntegrityError as error:
        return {"outcome": "failed", "kind": "constraint", "code": "19", "message": str(error)}
    return {"refreshed_by": "complete"} if len(statements) > 1 else {"rows": rows, "views_used": []}


for line in sys.stdin:
    with open("requests.jsonl", "a") as log:
        log.write(line)
    request = json.loads(line)
    op, answer = request["op"], {"outcome": "done"}
    if op == "hello":
        answer = {"protocol": 1, "profile": PROFILE, "capabilities": CAPABILITIES, "isolation": "single-writer", "waits": True}
    elif op == "open":
        database = sqlite3.connect(":memory:", isolation_level=None)
    elif op == "execute":
        answer |= execute(database, request["statements"])
    elif op == "submit":
        submitted, answer = request["statements"], {"outcome": "waiting"}
    elif op == "poll":
        answer |= execute(database, submitted)
    elif op == "changes":
        answer["rows"] = run(database, [f"SELECT 1, * FROM {request['table']}"])
    elif op == "restore_table":
        run(database, [f"CREATE TABLE {request['copy']} AS SELECT * FROM {request['table']}"])
    print(json.dumps({"id": request["id"], **answer}), flush=True)
