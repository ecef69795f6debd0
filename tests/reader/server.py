"""A stand-in for an OpenAI-compatible endpoint, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: tuple = ()


def completion(content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return Reply(body=json.dumps({"choices": [choice], "usage": {"total_tokens": 7}}).encode())


def graded(grade):
    return completion(json.dumps({"grade": grade}))


#: Keeps the call waiting until `release`, and then answers as usual.
HOLD = object()
#: Closes the connection without a word.
HANG_UP = object()


class Server:
    """Each call takes the next of `script`, or else what `answer` makes of its data."""

    def __init__(self):
        self.requests = []
        self.script = []
        self.answer = lambda data: graded(3 if "lovely" in data["post"] else 0)
        self.holding, self._released = threading.Event(), threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                outer.requests.append({**request, "path": self.path, "headers": dict(self.headers)})
                data = json.loads(request["messages"][-1]["content"])
                reply = outer.script.pop(0) if outer.script else outer.answer(data)
                if reply is HOLD:
                    outer.holding.set()
                    outer._released.wait(300)
                    reply = outer.answer(data)
                if reply in (HANG_UP, HOLD):
                    return
                self.send_response(reply.status)
                for header in (*reply.headers, ("Content-Length", len(reply.body))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.body)

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def seen(self):
        """The data of each call."""
        return [json.loads(request["messages"][-1]["content"]) for request in self.requests]

    @property
    def posts(self):
        return [data["post"] for data in self.seen]

    def release(self):
        self._released.set()

    def close(self):
        self.release()
        self._http.shutdown()
        self._http.server_close()
