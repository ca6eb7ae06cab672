"""A webhook on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "T0/B0/hunter2"


class Receiver:
    """`answer` gives the status for a message, or a status and headers. Use it in a `with`."""

    def __init__(self, answer=lambda message: 200):
        self.answer = answer
        self.attempts, self.accepted, self.requests = [], [], []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                message = json.loads(body)
                receiver.requests.append((self.headers, body))
                receiver.attempts.append(message)
                reply = receiver.answer(message)
                status, headers = reply if isinstance(reply, tuple) else (reply, {})
                if status < 300:
                    receiver.accepted.append(message)
                self.send_response(status)
                for name, value in ({"Content-Length": "0"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/{SECRET}"

    @property
    def keys(self):
        return [message["key"] for message in self.accepted]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
