"""A webhook on loopback, which keeps what it takes and can be made to fail."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

SECRET = "hush-7f3a9c"


class Webhook:
    """A context manager. `address` is for `--notify`."""

    def __init__(self):
        self.taken, self.attempts, self.status = [], 0, 200
        #: While it is clear, requests get no answer.
        self.answering = Event()
        self.answering.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                hook.attempts += 1
                hook.answering.wait()
                status = hook.status
                if status == 200:
                    hook.taken.append(json.loads(body))
                # Slack's webhooks answer so, and an error page often repeats the path.
                answer = b"ok" if status == 200 else self.path.encode()
                with suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Content-Length", str(len(answer)))
                    self.end_headers()
                    self.wfile.write(answer)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.address = f"json://{self.host}/{SECRET}"

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def titles(self):
        return [each["title"] for each in self.taken]
