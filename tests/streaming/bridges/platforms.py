"""A loopback server that plays a platform, and invented messages in each platform's format."""

import asyncio
import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

from aiohttp import web
from aiohttp.test_utils import RawTestServer

DID = "did:plc:wren"
START_US = 1_772_000_000_000_000
DROP = object()
"""In a script: cut the connection without a word."""
HANG = object()
"""In a script: stop reading, so that pings go unanswered."""


class FakePlatform:
    """Each streaming request plays the next script: a response, or messages and pauses.

    A connection whose messages have run out stays open and quiet.
    """

    def __init__(self):
        self.scripts = []
        self.requests = []
        self.heard = []
        self.rules = []
        self.instance = None

    @contextmanager
    def serving(self):
        loop = asyncio.new_event_loop()
        server = RawTestServer(self._answer)
        loop.run_until_complete(server.start_server())
        self.url = f"http://127.0.0.1:{server.port}"
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield self
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            for task in asyncio.all_tasks(loop):
                task.cancel()
            loop.run_until_complete(server.close())
            loop.close()

    async def _answer(self, request):
        if request.path in ("/api/v1/instance", "/api/v2/instance"):
            return web.json_response(self.instance or {}, status=200 if self.instance else 404)
        if request.path == "/2/tweets/search/stream/rules":
            return web.json_response(await self._rules(request))
        self.requests.append(request)
        script = self.scripts.pop(0) if self.scripts else []
        if isinstance(script, web.Response):
            return script
        is_socket = "Upgrade" in request.headers
        response = web.WebSocketResponse() if is_socket else web.StreamResponse()
        await response.prepare(request)
        for step in script:
            if step is DROP:
                request.transport.close()
                return response
            if isinstance(step, float):
                await asyncio.sleep(step)
                continue
            if step is HANG:
                await asyncio.Future()
            await (response.send_str(step) if is_socket else response.write(step.encode()))
        if not is_socket:
            await asyncio.Future()
        async for message in response:
            self.heard.append(message.json())
        return response

    async def _rules(self, request):
        change = await request.json() if request.method == "POST" else {}
        for rule in change.get("add", []):
            if len(rule["value"]) > 100:
                return {"errors": [{"title": "RuleLengthExceeded", "value": rule["value"]}]}
            self.rules.append(rule | {"id": rule["tag"]})
        deleted = change.get("delete", {}).get("ids", [])
        self.rules = [rule for rule in self.rules if rule["id"] not in deleted]
        return {"data": self.rules} if self.rules else {"meta": {"result_count": 0}}


def refusal(status, body="", **headers):
    return web.Response(status=status, text=body, headers=headers)


def jetstream(version, second, rkey=None, text=None, **record):
    """A post; without `text`, its deletion; without `rkey` too, the account's."""
    time_us = START_US + second * 1_000_000
    time = datetime.fromtimestamp(time_us / 1e6, UTC).isoformat()
    commit = {"collection": "app.bsky.feed.post", "rkey": rkey, "operation": "delete"}
    if text:
        commit |= {"operation": "create", "record": {"text": text, "createdAt": time} | record}
    kind, body = ("commit", commit) if rkey else ("account", {"active": False, "status": "deleted"})
    if version == 1:
        return json.dumps({"did": DID, "time_us": time_us, "kind": kind, kind: body})
    payload = {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", "did": DID}
    payload |= {"seq": second, "time": time} | (body if rkey else {kind: body})
    return json.dumps({"$type": "message", "payload": payload})


def toot(id, text=None, **fields):
    """A post; without `text`, its deletion."""
    status = {"id": id, "uri": f"https://toot.example/{id}", "content": f"<p>{text}</p>"} | fields
    event, payload = ("update", json.dumps(status)) if text else ("delete", id)
    return json.dumps({"stream": ["public"], "event": event, "payload": payload})


def tweet(id, text):
    line = {"data": {"id": id, "text": text, "edit_history_tweet_ids": [id]}, "matching_rules": []}
    return json.dumps(line, ensure_ascii=False) + "\r\n"
