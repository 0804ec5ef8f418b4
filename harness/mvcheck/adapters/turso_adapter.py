"""mvcheck's adapter for Turso. Turso aborts often, so it runs in a forked child, which is quick to replace."""

import json
import math
import mmap
import os
import re
import signal
import struct
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import turso

Message = dict[str, Any]
Value = None | int | float | str | bytes

# Turso's errors have no codes. The first pattern that a message matches gives its kind.
ERROR_KINDS = {
    "internal": r"internal error|corrupt|malformed|__turso_internal",
    "conflict": r"database is (locked|busy)|snapshot is stale|write-write conflict",
    "constraint": r"constraint failed",
    "data": r"overflow|datatype mismatch|too big",
    "refused": r"not (yet )?(supported|implemented)|unsupported|cannot (modify|alter|drop)|only support",
    "no-such-object": r"no such (table|column|view|index|savepoint)|has no column",
    "already-exists": r"already exists|duplicate column",
    "disk-full": r"disk is full",
}


class Database:
    def __init__(self) -> None:
        self.path = Path()
        self.connections: dict[int, turso.Connection] = {}

    def connect(self) -> turso.Connection:
        return turso.connect(str(self.path), experimental_features="views", isolation_level=None)

    def connection(self, number: int) -> turso.Connection:
        if number not in self.connections:
            connection = self.connect()
            # Only the process is ever killed, so nothing depends on a write having reached the disk.
            connection.execute("PRAGMA synchronous = OFF").fetchall()
            connection.execute("PRAGMA capture_data_changes_conn('full')").fetchall()
            self.connections[number] = connection
        return self.connections[number]

    def disconnect(self, number: int) -> None:
        if number in self.connections:
            self.connections.pop(number).close()

    def close(self) -> None:
        for number in list(self.connections):
            self.disconnect(number)

    def changes(self, table: str) -> Iterator[list[Value]]:
        """The table's committed changes since it was last created, read on a connection outside any transaction."""
        reader = self.connect()
        try:
            log = reader.execute("SELECT table_name, before, after FROM turso_cdc ORDER BY change_id").fetchall()
            width = len(reader.execute("SELECT * FROM pragma_table_info(?)", (table,)).fetchall())
        finally:
            reader.close()
        if width == 0:
            raise turso.DatabaseError(f"no such table: {table}")
        images: list[tuple[int, bytes]] = []
        for name, before, after in log:
            if name == "sqlite_schema" and before is None and after is not None:
                kind, created, *_ = decode_record(after)
                if kind == "table" and str(created).lower() == table.lower():
                    images.clear()
            elif name is not None and name.lower() == table.lower():
                images += [(sign, image) for sign, image in ((-1, before), (1, after)) if image is not None]
        for sign, image in images:
            row = decode_record(image)
            # A record from before ADD COLUMN is short.
            yield [sign, *row, *[None] * (width - len(row))]

    def handle(self, request: Message) -> Sequence[Sequence[Value]]:
        rows: Sequence[Sequence[Value]] = []
        match request["op"]:
            case "open":
                self.close()
                self.path = Path(request["directory"], "test.db")
                self.connection(0)
            case "execute":
                for statement in request["statements"]:
                    rows = self.connection(request["connection"]).execute(statement).fetchall()
            case "disconnect":
                self.disconnect(request["connection"])
            case "restart":
                self.close()
                self.connection(0)
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "changes":
                rows = list(self.changes(request["table"]))
            case other:
                sys.exit(f"unknown request: {other}")
        return rows


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at this offset, and the offset after it."""
    number = 0
    while True:
        number, more, at = number << 7 | data[at] & 0x7F, data[at] & 0x80, at + 1
        if not more:
            return number, at


def decode_record(record: bytes) -> list[Value]:
    """A row in SQLite's record format. Turso's own decoder gives JSON, which has no blobs."""
    body, at = read_varint(record, 0)
    header_end = body
    row: list[Value] = []
    while at < header_end:
        serial_type, at = read_varint(record, at)
        size = (serial_type - 12) // 2 if serial_type >= 12 else (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)[serial_type]
        data, body = record[body : body + size], body + size
        if serial_type == 0:
            row.append(None)
        elif serial_type <= 6:
            row.append(int.from_bytes(data, "big", signed=True))
        elif serial_type == 7:
            row.append(struct.unpack(">d", data)[0])
        elif serial_type <= 9:
            row.append(serial_type - 8)
        else:
            row.append(data.decode(errors="replace") if serial_type % 2 else data)
    return row


def encode(value: Value) -> object:
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return value


def error_kind(message: str, request: Message) -> str:
    for kind, pattern in ERROR_KINDS.items():
        if re.search(pattern, message, re.IGNORECASE):
            return kind
    if not re.search("parse error|syntax error", message, re.IGNORECASE):
        return "other"
    # Turso declines a view that it cannot maintain in many different words, all as parse errors.
    creates_view = re.match(r"\s*create\s+materialized", "".join(request.get("statements", [])), re.IGNORECASE)
    return "refused" if creates_view else "invalid"


def greeting() -> Message:
    return {
        "protocol": 1,
        "version": turso.connect(":memory:").execute("SELECT turso_version()").fetchall()[0][0],
        "profile": "turso",
        "isolation": "single-writer",
        "capabilities": ["connections", "change-feed", "restart", "crash"],
        "survives": True,
    }


def answer(database: Database, request: Message) -> Message:
    if request["op"] == "hello":
        return greeting()
    try:
        return {"outcome": "done", "rows": [[encode(value) for value in row] for row in database.handle(request)]}
    except turso.Error as error:
        return {"outcome": "failed", "kind": error_kind(str(error), request), "message": str(error)}


def send(number: int, reply: Message) -> None:
    sys.stdout.write(json.dumps({"id": number, **reply}) + "\n")
    sys.stdout.flush()


def serve(last_request: memoryview) -> None:
    database = Database()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        last_request[0] = request["id"]
        send(request["id"], answer(database, request))


def main() -> None:
    last_request = memoryview(mmap.mmap(-1, 8)).cast("Q")
    while True:
        with tempfile.TemporaryFile() as errors:
            child = os.fork()
            if child == 0:
                os.dup2(errors.fileno(), sys.stderr.fileno())
                return serve(last_request)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            errors.seek(0)
            output = errors.read().decode(errors="replace").strip()
        if status >= 0:
            print(output, file=sys.stderr)
            sys.exit(status)
        # In mvcheck's own words for an adapter that dies, since known findings store them.
        ending = f"the adapter ended with signal: {-status} ({signal.Signals(-status).name})"
        message = f"{ending}\nIts standard error ends:\n{output}" if output else ending
        send(last_request[0], {"outcome": "unknown", "message": message})


if __name__ == "__main__":
    main()
