"""mvcheck's adapter for ClickHouse, through chDB. It only carries statements and values: the profile has the rest."""

import json
import signal
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import chdb
from chdb.session import Session

Message = dict[str, Any]

GREETING = {"profile": "clickhouse", "capabilities": ["connections"], "waits": True}
THREADS_MAX = 32

# What the JSON format would otherwise round or lose. One thread keeps the order of float sums the same in each run.
TRANSPORT_SETTINGS = """SET output_format_json_quote_decimals = 1, output_format_decimal_trailing_zeros = 1,
    output_format_json_quote_denormals = 1, max_threads = 1, fsync_metadata = 0"""

# By default each mutation waits some 400 ms for a background thread to wake.
SLEEPS = [
    "thread_sleep_seconds_if_nothing_to_do",
    "thread_sleep_seconds_random_part",
    "task_sleep_seconds_when_no_work_random_part",
]
CONFIG = "".join(f"<background_processing_pool_{it}>0.001</background_processing_pool_{it}>" for it in SLEEPS)
# As many tasks as a server's pool takes, since tables' settings are checked against that.
CONFIG += "<background_merges_mutations_concurrency_ratio>16</background_merges_mutations_concurrency_ratio>"

# The protocol's tag for each family of types. DateTime comes before Date, which its name contains.
TAGS = {"Decimal": "decimal", "Float": "float", "DateTime": "timestamp", "Date": "date"}


def encode(column_type: str, value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value)
    tag = next((tag for family, tag in TAGS.items() if family in column_type), None)
    return {tag: str(value)} if tag and value is not None else value


def query(session: Session, statement: str) -> list[list[object]]:
    output = session.query(statement, "JSONCompactEachRowWithNamesAndTypes").data()
    lines = [json.loads(line) for line in output.split("\n") if line]
    return [list(map(encode, lines[1], row)) for row in lines[2:]]


def run(session: Session, statements: list[str]) -> Message:
    try:
        return {"outcome": "done", "rows": [query(session, statement) for statement in statements][-1]}
    except chdb.ChdbError as error:
        code, _, message = str(error).removeprefix("Code: ").partition(". DB::Exception: ")
        return {"outcome": "failed", "message": message or code, "code": code if message else None}


class Database:
    """One engine, with a session for each connection. A statement that is submitted runs on a thread."""

    def __init__(self, directory: str) -> None:
        config = Path(directory, "config.xml")
        config.write_text(f"<clickhouse>{CONFIG}</clickhouse>")
        self.path = f"{directory}/data?config-file={config}"
        # The engine lasts as long as any session does.
        self.keeper = Session(self.path)
        query(self.keeper, "CREATE DATABASE test")
        self.sessions: dict[int, Session] = {}
        self.running: dict[int, Future[Message]] = {}
        self.threads = ThreadPoolExecutor(THREADS_MAX)
        restore_signals()

    def session(self, connection: int) -> Session:
        if connection not in self.sessions:
            self.sessions[connection] = Session(self.path)
            for statement in (TRANSPORT_SETTINGS, "USE test"):
                query(self.sessions[connection], statement)
            restore_signals()
        return self.sessions[connection]

    def submit(self, connection: int, statements: list[str]) -> Message:
        self.running[connection] = self.threads.submit(run, self.session(connection), statements)
        return {"outcome": "waiting"}

    def poll(self, connection: int) -> Message:
        return self.running.pop(connection).result() if self.running[connection].done() else {"outcome": "waiting"}

    def disconnect(self, connection: int) -> None:
        # A statement cannot be cancelled, and there are no transactions to roll back.
        if connection in self.running:
            self.running.pop(connection).result()
        if connection in self.sessions:
            self.sessions.pop(connection).close()

    def close(self) -> None:
        for connection in list(self.sessions):
            self.disconnect(connection)
        self.threads.shutdown()
        self.keeper.close()


def restore_signals() -> None:
    """ClickHouse's own handler keeps the process alive for minutes after a fault, which would look like a hang."""
    for fatal in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGTRAP):
        signal.signal(fatal, signal.SIG_DFL)


def main() -> None:
    database = None
    for line in sys.stdin.buffer:
        request = json.loads(line)
        answer: Message = {"outcome": "done"}
        if request["op"] == "hello":
            answer = {"protocol": 1, "version": chdb.engine_version, **GREETING}
        elif request["op"] == "open":
            if database:
                database.close()
            database = Database(request["directory"])
        elif database is None:
            raise AssertionError("`open` comes first")
        elif request["op"] == "execute":
            answer = run(database.session(request["connection"]), request["statements"])
        elif request["op"] == "submit":
            answer = database.submit(request["connection"], request["statements"])
        elif request["op"] == "poll":
            answer = database.poll(request["connection"])
        elif request["op"] == "disconnect":
            database.disconnect(request["connection"])
        print(json.dumps({"id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
