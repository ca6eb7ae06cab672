"""Loopback servers for the dashboard's tests."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deadpan.dashboard.server import Dashboard
from deadpan.dashboard.settings import DashboardSettings
from deadpan.streaming.pictures.settings import PictureSettings

VERDICT = {
    "score": 0.87,
    "sarcastic": True,
    "explanation": "The author is <b>annoyed</b> by the delay.",
    "threshold": 0.3,
    "marker": False,
    "status": None,
    "image_status": None,
}


@contextmanager
def running(results, token=None, **pictures):
    settings = DashboardSettings(dashboard_port=0, dashboard_token=token)
    dashboard = Dashboard(results, settings, PictureSettings(**pictures))
    thread = threading.Thread(target=dashboard.serve)
    thread.start()
    try:
        yield dashboard
    finally:
        dashboard.stop()
        thread.join()


@contextmanager
def answering(content, status=200):
    """A server that gives one answer to everything. It has a `url`, and lists what it `heard`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.heard.append((self.path, json.loads(body) if body else None))
            server.authorization = self.headers.get("Authorization")
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content if type(content) is bytes else json.dumps(content).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.heard = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.shutdown()
