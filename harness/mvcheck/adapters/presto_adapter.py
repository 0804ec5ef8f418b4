"""mvcheck's adapter for PrestoDB on Hive and for Trino on Iceberg. It starts a private server, and speaks HTTP to it.

The arguments are `presto` or `trino`, the folder that conda made, and an empty folder for the server's files.
"""

import base64
import fcntl
import http.client
import json
import shutil
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Message = dict[str, Any]

ENGINE, PREFIX, HOME = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
IS_PRESTO = ENGINE == "presto"
HEADER = f"X-{ENGINE.title()}-"
CATALOG = "hive" if IS_PRESTO else "iceberg"
METASTORE = HOME / "metastore"
# As in the model, so that a script may name it.
SCHEMA = "test"

# One small node. Compiling less and in one thread halves the time that tiny queries take.
JAVA_OPTIONS = """-Xmx2G -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256M -XX:-UsePerfData
    -XX:+ExitOnOutOfMemoryError -Djdk.attach.allowAttachSelf=true -Duser.timezone=UTC -Dconfig=config.properties"""
CONFIG = """node.environment=test node.id=one node.bind-ip=127.0.0.1 node.internal-address=127.0.0.1 plugin.dir=plugin
    coordinator=true node-scheduler.include-coordinator=true http-server.http.port={port} http-server.log.enabled=false
    discovery.uri=http://127.0.0.1:{port} query.max-memory=512MB query.max-memory-per-node=512MB query.max-history=20
    query.min-expire-age=10s task.concurrency=1 task.max-worker-threads=4"""
PRESTO_CONFIG = """discovery-server.enabled=true query.max-total-memory-per-node=768MB task.writer-count=1
    query.hash-partition-count=1"""
HIVE = """connector.name=hive-hadoop2 hive.metastore=file hive.allow-drop-table=true hive.allow-rename-table=true
    hive.allow-add-column=true hive.allow-drop-column=true hive.allow-rename-column=true
    hive.collect-column-statistics-on-write=false hive.table-statistics-enabled=false hive.compression-codec=NONE"""
ICEBERG = "connector.name=iceberg iceberg.catalog.type=TESTING_FILE_METASTORE iceberg.extended-statistics.enabled=false"

# The protocol's tag for each type that JSON lacks.
TAGS = {"decimal": "decimal", "double": "float", "real": "float", "date": "date", "timestamp": "timestamp"}


class QueryError(Exception):
    def __init__(self, error: Message) -> None:
        kind = "internal" if error["errorType"] == "INTERNAL_ERROR" else "other"
        self.answer = {"outcome": "failed", "kind": kind, "code": error["errorName"], "message": error["message"] or ""}


def isolate() -> None:
    """Presto listens on every interface whatever it is told, so it starts only where there is none but loopback."""
    get_flags, set_flags, up = 0x8913, 0x8914, 1
    with socket.socket() as any_socket:
        for _, name in socket.if_nameindex():
            _, flags = struct.unpack_from("16sH", fcntl.ioctl(any_socket, get_flags, struct.pack("40s", name.encode())))
            if flags & up:
                sys.exit(f"Presto needs a network namespace of its own, and in this one {name} is up")
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


class Server:
    def __init__(self) -> None:
        if IS_PRESTO:
            isolate()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        package = PREFIX / "opt" / f"{ENGINE}-server"
        self.configure(package)
        main = "com.facebook.presto.server.PrestoServer" if IS_PRESTO else "io.trino.server.TrinoServer"
        java = [str(PREFIX / "bin" / "java"), *JAVA_OPTIONS.split(), f"-Djava.io.tmpdir={HOME}"]
        # It makes classes for each query, and verifying them is much of a small one's time.
        java += ["-Xverify:none"] if IS_PRESTO else []
        with open(HOME / "server.log", "wb") as log:
            command = [*java, "-cp", f"{package}/lib/*", main]
            self.process = subprocess.Popen(command, cwd=HOME, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def configure(self, package: Path) -> None:
        # An earlier server may have been killed here.
        for folder in (METASTORE, HOME / "plugin", HOME / "etc" / "catalog"):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        plugin = "hive-hadoop2" if IS_PRESTO else "iceberg"
        (HOME / "plugin" / plugin).symlink_to(package / "plugin" / plugin)
        config = CONFIG.format(port=self.port).split() + (PRESTO_CONFIG.split() if IS_PRESTO else [])
        catalog = [*(HIVE if IS_PRESTO else ICEBERG).split(), f"hive.metastore.catalog.dir={METASTORE.as_uri()}"]
        catalog += [f"hive.temporary-staging-directory-path={HOME}/staging"] if IS_PRESTO else []
        (HOME / "config.properties").write_text("\n".join(config))
        (HOME / "etc" / "catalog" / f"{CATALOG}.properties").write_text("\n".join(catalog))

    def request(self, url: str, headers: dict[str, str], body: str | None = None) -> tuple[Message, str | None]:
        """The reply, and the session property that it sets."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        try:
            path = urlsplit(url)._replace(scheme="", netloc="").geturl()
            connection.request("GET" if body is None else "POST", path, body and body.encode(), headers)
            response = connection.getresponse()
            return json.load(response), response.getheader(HEADER + "Set-Session")
        finally:
            connection.close()

    def exit_if_ended(self) -> None:
        if self.process.poll() is not None:
            sys.exit((HOME / "server.log").read_text(errors="replace")[-4000:])

    def wait_for_version(self) -> str:
        """The server answers some seconds before its node can scan a table."""
        session = Session(self)
        while True:
            self.exit_if_ended()
            try:
                session.run(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")
                session.run("CREATE TABLE IF NOT EXISTS ready (a INT)")
                session.run("SELECT * FROM ready")
                return str(session.run("SELECT node_version FROM system.runtime.nodes")["rows"][0][0])
            except (OSError, ValueError, LookupError, QueryError):
                time.sleep(0.3)


class Session:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.properties: dict[str, str] = {}

    def run(self, statement: str) -> Message:
        fields = {"User": "mvcheck", "Catalog": CATALOG, "Schema": SCHEMA, "Time-Zone": "UTC"}
        fields |= {"Client-Capabilities": "PARAMETRIC_DATETIME", "Session": ",".join(self.properties.values())}
        headers = {HEADER + name: value for name, value in fields.items()}
        page, setting = self.server.request("/v1/statement", headers, statement)
        rows: list[list[object]] = []
        while True:
            if setting:
                self.properties[setting.partition("=")[0]] = setting
            rows += [list(map(encode, page["columns"], row)) for row in page.get("data", [])]
            if "error" in page:
                raise QueryError({"message": None, **page["error"]})
            if "nextUri" not in page:
                break
            page, setting = self.server.request(page["nextUri"], headers)
        if "updateType" in page:
            link_views()
            return {"outcome": "done"}
        return {"outcome": "done", "rows": rows, "views_used": self.views_scanned(page["id"], headers)}

    def views_scanned(self, query: str, headers: dict[str, str]) -> list[str]:
        """The server has kept the tables of the plan that ran, so no EXPLAIN has to plan it again."""
        views = materialized_views()
        inputs = self.server.request(f"/v1/query/{query}", headers)[0]["inputs"] if views else []
        scanned = {it["table"].partition("$")[0] for it in inputs}
        return sorted(scanned & views.keys())


def encode(column: Message, value: object) -> object:
    family = column["typeSignature"]["rawType"]
    if value is None:
        return None
    if family == "varbinary":
        return {"bytes": base64.b64decode(str(value)).hex()}
    if family in TAGS:
        return {TAGS[family]: str(value)}
    return json.dumps(value) if isinstance(value, list | dict) else value


def definitions() -> dict[Path, Message]:
    return {path: json.loads(path.read_bytes()) for path in (METASTORE / SCHEMA).glob(f"*/.{ENGINE}Schema")}


def materialized_views() -> dict[str, Message]:
    """The metastore holds each as JSON in base64, inside a comment."""
    texts = {path.parent.name: it.get("viewOriginalText") or "" for path, it in definitions().items()}
    comments = {name: text.split() for name, text in texts.items() if "Materialized View:" in text}
    return {name: json.loads(base64.b64decode(words[-2])) for name, words in comments.items()}


def link_views() -> None:
    """Presto rewrites only to the views that a table's parameter names, and no statement sets that."""
    views = materialized_views()
    for path, table in definitions().items() if IS_PRESTO else []:
        itself = {"schema": SCHEMA, "table": path.parent.name}
        names = ",".join(f"{SCHEMA}.{name}" for name, view in views.items() if itself in view["baseTables"])
        if table["parameters"].pop("referenced_materialized_views", "") != names:
            table["parameters"] |= {"referenced_materialized_views": names} if names else {}
            path.write_text(json.dumps(table))
            path.with_name(f".{path.name}.crc").unlink(missing_ok=True)


def serve(server: Server) -> None:
    sessions: dict[int, Session] = {}
    for line in sys.stdin.buffer:
        request = json.loads(line)
        answer: Message = {"outcome": "done"}
        try:
            if request["op"] == "hello":
                answer = {"protocol": 1, "version": server.wait_for_version(), "profile": ENGINE}
            elif request["op"] == "open":
                sessions.clear()
                shutil.rmtree(METASTORE)
                METASTORE.mkdir()
                Session(server).run(f"CREATE SCHEMA {SCHEMA}")
            elif request["op"] == "disconnect":
                sessions.pop(request["connection"], None)
            else:
                for statement in request["statements"]:
                    answer = sessions.setdefault(request["connection"], Session(server)).run(statement)
        except QueryError as error:
            answer = error.answer
        except OSError:
            server.exit_if_ended()
            raise
        print(json.dumps({"id": request["id"], **answer}), flush=True)


def main() -> None:
    server = Server()
    try:
        serve(server)
    finally:
        server.process.kill()


if __name__ == "__main__":
    main()
