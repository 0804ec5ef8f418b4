"""mvcheck's adapter for ClickHouse, through chDB. It only carries statements and values: the profile has the rest."""

import json
import signal
import sys
from pathlib import Path
from typing import Any

import chdb
from chdb.session import Session

Message = dict[str, Any]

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


def open_session(directory: str) -> Session:
    config = Path(directory, "config.xml")
    config.write_text(f"<clickhouse>{CONFIG}</clickhouse>")
    session = Session(f"{directory}/data?config-file={config}")
    for statement in (TRANSPORT_SETTINGS, "CREATE DATABASE test", "USE test"):
        query(session, statement)
    # ClickHouse's own handler keeps the process alive for minutes after a fault, which would look like a hang.
    for fatal in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGTRAP):
        signal.signal(fatal, signal.SIG_DFL)
    return session


def main() -> None:
    session = None
    for line in sys.stdin.buffer:
        request = json.loads(line)
        answer: Message = {"outcome": "done"}
        if request["op"] == "hello":
            answer = {"protocol": 1, "version": chdb.engine_version, "profile": "clickhouse"}
        elif request["op"] == "open":
            if session:
                session.close()
            session = open_session(request["directory"])
        elif request["op"] == "execute":
            assert session, "`open` comes first"
            try:
                answer["rows"] = [query(session, statement) for statement in request["statements"]][-1]
            except chdb.ChdbError as error:
                code, _, message = str(error).removeprefix("Code: ").partition(". DB::Exception: ")
                answer = {"outcome": "failed", "message": message or code, "code": code if message else None}
        # It has no transactions, so `disconnect` has nothing to roll back.
        print(json.dumps({"id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
