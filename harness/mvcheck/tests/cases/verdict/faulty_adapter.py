"""Plain SQLite with rewrite, and the faults that the arguments name. Usage: faulty_adapter.py DIALECT [FAULT…]"""

import json
import re
import sqlite3
import sys
from typing import Any

FAULTS = sys.argv[2:]


class Database:
    def __init__(self) -> None:
        self.sqlite = sqlite3.connect(":memory:", isolation_level=None)
        self.sqlite.create_function("ticket", 0, lambda: self.sqlite.total_changes + self.statements)
        self.queries: dict[str, str] = {}
        self.renamed: set[str] = set()
        self.statements = 0
        self.rewrites = False

    def run(self, sql: str) -> dict[str, Any]:
        self.statements += 1
        if match := re.match(r"CREATE MATERIALIZED VIEW (\w+) (?:ENABLE QUERY REWRITE )?AS (.*)", sql):
            self.queries[match[1]] = match[2]
            sql = f"CREATE TABLE {match[1]} AS {match[2]}"
        elif match := re.match(r"REFRESH MATERIALIZED VIEW (\w+)", sql):
            if match[1] in self.renamed and "rename-stops-refresh" in FAULTS:
                return {}
            self.sqlite.execute(f"DELETE FROM {match[1]}")
            sql = f"INSERT INTO {match[1]} {self.queries[match[1]]}"
        elif match := re.match(r"ALTER MATERIALIZED VIEW (\w+) RENAME TO (\w+)", sql):
            self.queries[match[2]] = self.queries.pop(match[1])
            self.renamed.add(match[2])
            sql = f"ALTER TABLE {match[1]} RENAME TO {match[2]}"
        elif sql.startswith("CREATE INDEX") and "index-adds-row" in FAULTS:
            for view in self.queries:
                self.sqlite.execute(f"INSERT INTO {view} DEFAULT VALUES")
        elif sql.startswith("SET "):
            self.rewrites = True
            return {}
        return self.rewritten(sql) or {"rows": self.sqlite.execute(sql).fetchall()}

    def rewritten(self, sql: str) -> dict[str, Any] | None:
        """A query is answered from the view that has just its text."""
        view = next((name for name, query in self.queries.items() if query == sql), None)
        if view is None or not self.rewrites:
            return None
        if "rewrite-fails" in FAULTS:
            return {"outcome": "failed", "kind": "invalid", "message": "syntax error"}
        rows = self.sqlite.execute(f"SELECT * FROM {view}").fetchall()
        return {"rows": rows[1:] if "rewrite-loses-row" in FAULTS else rows, "views_used": [view]}


def main() -> None:
    database = Database()
    for line in sys.stdin:
        request = json.loads(line)
        answer: dict[str, Any] = {"outcome": "done"}
        if request["op"] == "hello":
            profile = f"format = 1\nextends = '{sys.argv[1]}'\ncapabilities = ['rewrite']\nrewrite.hints = true"
            answer = {"protocol": 1, "name": "faulty", "profile": profile}
        elif request["op"] == "open":
            database = Database()
        elif request["op"] == "execute":
            try:
                answer |= database.run(" ".join(request["statements"][-1].split()))
            except sqlite3.Error as error:
                answer = {"outcome": "failed", "message": str(error)}
        print(json.dumps({"id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
