"""ClickHouse's HTTP interface on loopback, in front of chDB. It prints its port, and ends when its input does.

Usage: clickhouse_stand_in.py FOLDER USER:PASSWORD [CERTIFICATE KEY]
"""

import base64
import os
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import chdb
from chdb.session import Session

FOLDER, LOGIN, *TLS_FILES = sys.argv[1:]
# Mutations start at once, and the pool has as many tasks as a server's.
CONFIG = {
    "background_processing_pool_thread_sleep_seconds_if_nothing_to_do": 0.001,
    "background_processing_pool_thread_sleep_seconds_random_part": 0.001,
    "background_merges_mutations_concurrency_ratio": 16,
}
SESSIONS: dict[str, Session] = {}


def answer(parameters: dict[str, str], statement: str) -> tuple[int, bytes]:
    name = parameters.get("session_id", "")
    if parameters.get("session_check") == "1" and name not in SESSIONS:
        return 500, b"Code: 372. DB::Exception: Session not found. (SESSION_NOT_FOUND)"
    session = SESSIONS.pop(name, None) or Session(f"{FOLDER}/data?config-file={FOLDER}/config.xml")
    try:
        session.query(f"USE `{parameters.get('database', 'default')}`")
        return 200, session.query(statement, parameters.get("default_format", "TabSeparated")).bytes()
    except chdb.ChdbError as error:
        return 500, str(error).encode()
    finally:
        if name and "close_session" not in parameters:
            SESSIONS[name] = session
        else:
            session.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        statement = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.headers["Authorization"] == f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            status, body = answer(dict(parse_qsl(urlsplit(self.path).query)), statement)
        else:
            status, body = 403, b"Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    settings = "".join(f"<{name}>{value}</{name}>" for name, value in CONFIG.items())
    Path(FOLDER, "config.xml").write_text(f"<clickhouse>{settings}</clickhouse>")
    # The engine stops with its last session.
    answer({"session_id": "first"}, "SELECT 1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if TLS_FILES:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(TLS_FILES[0], TLS_FILES[1])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
