"""Everything that shows posts, against one plain model, through events in a random order."""

import json
import random
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.cli.forget import erasure
from deadpan.cli.forget.request import plan
from deadpan.dashboard.reading import Reading
from deadpan.delivery.handoff.choice import Choice
from deadpan.delivery.handoff.outlets import outlets
from deadpan.delivery.handoff.relay import Relay
from deadpan.delivery.handoff.settings import HandoffSettings
from deadpan.inputs.formats import to_message
from deadpan.inputs.lists import Request
from deadpan.records import Deletion, Post, Result, make_key
from deadpan.store import index
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import keep_up
from deadpan.store.view import scan
from deadpan.streaming.chunks import Cutter
from deadpan.streaming.replay import ReplaySource
from tests.delivery.receiver import Receiver
from tests.store.manual import by_the_manuals_sql
from tests.streaming.pipelines import pipeline, selector

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
SINCE = NOON - timedelta(hours=1)
FRUITS = ("apples", "berries")
ACCOUNTS = [
    (on, f"did:plc:{n}" if on == "bluesky" else f"u{n}")
    for on in ("x", "bluesky")
    for n in range(4)
]


@dataclass
class Model:
    """What should be visible. It knows nothing of rows, files or order."""

    versions: dict = field(default_factory=dict)
    """By key: each stored version of the post, with the watches that it matched."""
    withdrawn: dict = field(default_factory=dict)
    deleted: set = field(default_factory=set)
    accounts: set = field(default_factory=set)

    def take(self, item, watch):
        if isinstance(item, Deletion):
            (self.deleted if item.id else self.accounts).add(item.id or item.author)
        elif watch is None or watch in item.text:
            stored = self.versions.setdefault(item.key, {})
            stored.setdefault(age(item), (item, set()))[1].update({watch} - {None})
        elif item.edited_at:
            self.withdrawn[item.key] = max(age(item), self.withdrawn.get(item.key, age(item)))

    def latest(self):
        return [stored[max(stored)] for stored in self.versions.values()]

    def is_gone(self, id):
        authors = {post.author for post, _ in self.latest() if post.id == id}
        authors |= {id.split("/")[2]} if id and id.startswith("at://") else set()
        return id in self.deleted or bool(authors & self.accounts)

    def erased(self):
        return {p.key for p, _ in self.latest() if self.is_gone(p.id) or self.is_gone(p.repost_of)}

    def visible(self, since=None):
        return sorted(
            (
                post.key,
                post.text,
                sorted(watches),
                None if self.is_gone(post.reply_to) else post.reply_to_text,
            )
            for post, watches in self.latest()
            if post.key not in self.erased()
            and age(post) >= self.withdrawn.get(post.key, age(post))
            and (since is None or post.created_at >= since)
        )


def age(post):
    return post.edited_at or post.created_at


class World:
    def __init__(self, chance):
        self.chance, self.posts, self.clock = chance, [], NOON

    def event(self):
        happenings = [self.post] * 3 + [self.repost, self.reply, self.edit] * 2
        happenings += [self.delete, self.delete, self.close_account, self.take_down]
        return self.chance.choice(happenings if self.posts else [self.post])()

    def post(self, platform=None, **fields):
        on, author = self.chance.choice([a for a in ACCOUNTS if platform in (None, a[0])])
        self.clock += timedelta(seconds=1)
        number = str(self.clock.hour * 3600 + self.clock.minute * 60 + self.clock.second)
        id = f"at://{author}/app.bsky.feed.post/{number}" if on == "bluesky" else number
        created_at = self.clock - self.chance.choice([0, 0, 40]) * timedelta(days=1)
        identity = {"key": make_key(on, id), "platform": on, "id": id, "author": author}
        post = Post(**identity, created_at=created_at, **{"text": self.words(id)} | fields)
        self.posts += [] if post.repost_of else [post]
        return post

    def words(self, id):
        fruits = self.chance.sample(FRUITS, self.chance.choice([1, 2]))
        return f"said in {id}: {' and '.join(fruits)}"

    def repost(self):
        original = self.chance.choice(self.posts)
        return self.post(original.platform, repost_of=original.id, text=original.text)

    def reply(self):
        parent = self.chance.choice(self.posts)
        return self.post(parent.platform, reply_to=parent.id, reply_to_text=parent.text)

    def edit(self):
        post = self.chance.choice(self.posts)
        self.clock += timedelta(seconds=1)
        return replace(post, text=self.words(post.id), edited_at=self.clock)

    def delete(self):
        post = self.chance.choice(self.posts)
        return Deletion(platform=post.platform, id=post.id, key=post.key)

    def close_account(self):
        on, author = self.chance.choice(ACCOUNTS[1::2])
        return Deletion(platform=on, author=author, key=make_key(on, f"account:{author}"))

    def take_down(self):
        did = self.chance.choice(ACCOUNTS[4:])[1]
        account = {"active": False, "did": did, "status": "takendown"}
        return {"did": did, "time_us": 1, "kind": "account", "account": account}


def all_flagged(posts):
    results = Future()
    results.set_result([Result(score=0.9, sarcastic=True)] * len(posts))
    return results


def replay(file, events, watch, results):
    lines = (json.dumps(e).encode() if isinstance(e, dict) else to_message(e) for e in events)
    file.write_bytes(b"\n".join(lines))
    table, wanted = ResultTable(results), selector(watch=[f"{watch}={watch}"] if watch else [])
    source = ReplaySource(Cutter([file], wanted).chunks(), table)
    pipeline(source, table, all_flagged).run()


def shown(posts):
    columns = ("key", "text", pl.col("watches").fill_null([]), "reply_to_text")
    return sorted(posts.lazy().select(columns).collect().rows())


def on_disk(results):
    rows = pl.concat(pl.read_parquet(path) for path in results.glob("kind=post/*/*.parquet"))
    return {*rows["text"], *rows["reply_to_text"]} - {None}


@pytest.mark.parametrize(
    ("seed", "steps"),
    [(0, 5), *(pytest.param(seed, 14, marks=pytest.mark.slow) for seed in range(1, 4))],
)
def test_every_reader_shows_what_the_model_does(tmp_path, monkeypatch, seed, steps):
    monkeypatch.setattr(index, "LARGE_FILE_BYTES", 0 if seed % 2 == 0 else index.LARGE_FILE_BYTES)
    chance, results = random.Random(seed), tmp_path / "results"
    world, model, archives = World(chance), Model(), []
    ResultTable.create(results)
    dashboard = Reading(results, SpikeSettings())

    def replay_some():
        archives.extend([world.event() for _ in range(8)] for _ in range(2))
        # Some come late, some never, and some again with another watch.
        for number in (len(archives) - 1, chance.randrange(len(archives))):
            watch = chance.choice([None, *FRUITS])
            replay(tmp_path / f"{number}.jsonl", archives[number], watch, results)
            for event in archives[number]:
                if not isinstance(event, dict):
                    model.take(event, watch)

    def forget():
        post, _ = chance.choice(model.latest())
        whole_account = chance.random() < 0.3
        asked = [Request(post.author if whole_account else post.id, post.platform)]
        erasure.forget(results, plan(results, *(([], asked) if whole_account else (asked, []))))
        model.take(Deletion(author=post.author) if whole_account else Deletion(id=post.id), None)
        assert_erased()

    def last_upkeep():
        keep_up(results, is_last=True)
        assert_erased()

    def assert_erased():
        assert not [said for said in on_disk(results) if model.is_gone(said.split()[2][:-1])]

    chores = [forget, last_upkeep, lambda: keep_up(results, erase=False), lambda: None]
    with Receiver() as receiver:
        settings = HandoffSettings(handoff_webhook=receiver.url)
        [outlet] = outlets(settings, None)
        with closing(Relay(results, outlet, Choice.of(settings), print, history=True)) as relay:
            for step in range(steps):
                replay_some()
                if step % len(chores) == 0:
                    chance.shuffle(chores)
                chores[step % len(chores)]()

                assert shown(scan(results)) == model.visible()
                assert shown(by_the_manuals_sql(results)) == model.visible()
                assert shown(scan(results, SINCE)) == model.visible(SINCE)
                held = dashboard.catch_up().posts(SINCE).filter(pl.col("created_at") >= SINCE)
                assert shown(held) == model.visible(SINCE)

                sent_before = len(receiver.accepted)
                relay.finish()
                texts = {key: text for key, text, *_ in model.visible()}
                for message in receiver.accepted[sent_before:]:
                    assert message["status"] == "erased" or message["text"] == texts[message["key"]]
                newest = {message["key"]: message["text"] for message in receiver.accepted}
                assert {key: text for key, text in newest.items() if text} == texts
    assert model.visible()
    assert model.erased()
