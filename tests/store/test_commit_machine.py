"""Writers, rewrites and faults in any order: every record is stored once."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import polars as pl
from deltalake.exceptions import DeltaError
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from deadpan.errors import StoreUnavailable
from deadpan.store import table as table_module
from deadpan.store.files import MayHaveLanded
from deadpan.store.pending import PendingExplanations
from deadpan.store.table import ResultTable, Span
from deadpan.store.upkeep import keep_up

LANES = ("a", "b")
WRITERS = st.sampled_from([0, 1])
SOME_LANES = st.sampled_from(["a", "b", "ab"])


class Killed(BaseException):
    pass


def record(lane, offset):
    status = "explanation_pending"
    return {"kind": "post", "key": f"{lane}{offset}", "text": "words", "status": status}


class Writer:
    """Like a consumer, it trusts its own positions until a commit is refused."""

    def __init__(self, folder):
        self.table = ResultTable(folder)
        self.cursors = {lane: self.table.position(lane) for lane in LANES}
        self.unstored = {}

    def commit(self, lanes):
        if not self.unstored:
            for lane in lanes:
                start = self.cursors[lane]
                offsets = range(start or 0, (start or 0) + 2)
                self.unstored[lane] = Span(start, offsets.stop, [record(lane, n) for n in offsets])
        refused = self.table.commit(self.unstored)
        for lane, span in self.unstored.items():
            self.cursors[lane] = self.table.position(lane) if lane in refused else span.end
        self.unstored = {}


class Commits(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.stale = ResultTable.create(self.folder)
        self.writers = [Writer(self.folder) for _ in range(2)]
        self.fillers = [PendingExplanations(self.folder) for _ in range(2)]
        self.taken = [[], []]
        self.in_flight = []
        self.erased, self.explained = set(), set()
        self.checkpoints = patch.object(table_module, "CHECKPOINT_EVERY", 5)
        self.checkpoints.start()

    def teardown(self):
        self.checkpoints.stop()
        shutil.rmtree(self.folder)

    @initialize()
    def start(self):
        self.writers[0].commit("ab")
        self.writers[0].commit("a")
        self.stale.refresh()
        self.stale.delta.version()

    @rule(who=WRITERS, lanes=SOME_LANES)
    def commit(self, who, lanes):
        self.writers[who].commit(lanes)

    @rule(who=WRITERS, lanes=SOME_LANES, rival_lanes=SOME_LANES)
    def commit_overtaken(self, who, lanes, rival_lanes):
        with self.before_the_log(
            self.writers[who].table, self.writers[1 - who].commit, rival_lanes
        ):
            self.writers[who].commit(lanes)

    @rule(who=WRITERS, lanes=SOME_LANES, fault=st.sampled_from(["full", "landed", "in flight"]))
    def commit_fails(self, who, lanes, fault):
        files = self.writers[who].table.files
        create = files.create

        def fail(name, content):
            if fault == "full":
                raise StoreUnavailable(fault)
            if fault == "landed":
                create(name, content)
            else:
                self.in_flight.append(lambda: create(name, content))
            raise MayHaveLanded(fault)

        with patch.object(files, "create", fail), suppress(StoreUnavailable):
            self.writers[who].commit(lanes)

    @precondition(lambda self: self.in_flight)
    @rule()
    def request_arrives_late(self):
        self.in_flight.pop(0)()

    @rule(who=WRITERS, lanes=SOME_LANES)
    def killed_between_file_and_log(self, who, lanes):
        files = self.writers[who].table.files
        with patch.multiple(files, create=self.die, delete=self.die), suppress(Killed):
            self.writers[who].commit(lanes)
        self.writers[who] = Writer(self.folder)

    @rule()
    def compact_an_old_snapshot(self):
        with suppress(DeltaError, OSError):  # It may lose, but must not bring old rows back.
            self.stale.delta.optimize.compact()
        self.stale = ResultTable(self.folder)

    @rule(key=st.sampled_from(["a0", "a1", "a2", "b0"]))
    def erase(self, key):
        ResultTable(self.folder).append([{"kind": "delete", "key": key}])
        keep_up(self.folder, at_once=True)
        self.erased.add(key)

    @rule(who=WRITERS, rival=st.sampled_from([None, "writer", "filler", "upkeep"]))
    def fill(self, who, rival):
        """With what it took last time, which may have been filled or erased since."""
        filler, other = self.fillers[who], self.fillers[1 - who]
        rows = self.taken[who] or filler.next(3)
        overtake = {
            None: lambda: None,
            "writer": lambda: self.writers[0].commit("ab"),
            "filler": lambda: self.explain(other, other.next(2)),
            "upkeep": lambda: self.erase("a1"),
        }[rival]
        # Without the lock, as when its holder is frozen.
        with (
            patch("deadpan.store.files.local.LocalFiles.lock"),
            self.before_the_log(filler._table, overtake),
        ):
            self.explain(filler, rows)
        self.taken[who] = filler.next(3)

    @invariant()
    def every_record_is_stored_once(self):
        table = ResultTable(self.folder)
        posts = table.rows().filter(pl.col("kind") == "post").collect()
        ends = {lane: table.position(lane) or 0 for lane in LANES}
        assert sorted(posts["key"]) == sorted(f"{a}{n}" for a in LANES for n in range(ends[a]))
        for writer in self.writers:
            assert all((writer.cursors[lane] or 0) <= ends[lane] for lane in LANES)
        for key, *found in posts.select("key", "text", "explanation", "status").rows():
            if key in self.erased:
                assert found == [None, None, "erased"]
            elif key in self.explained:
                assert found == ["words", f"about {key}", None]
            else:
                assert found == ["words", None, "explanation_pending"]

    def explain(self, filler, rows):
        filler.fill(rows, [{"explanation": f"about {row['key']}", "status": None} for row in rows])
        self.explained.update(row["key"] for row in rows)

    def before_the_log(self, table, action, *arguments):
        create, once = table.files.create, [action]

        def overtaken(name, content):
            if once:
                once.pop()(*arguments)
            return create(name, content)

        return patch.object(table.files, "create", overtaken)

    def die(self, *_):
        raise Killed


TestCommits = Commits.TestCase
# Shrinking would take minutes, and fifteen steps can be read as they are.
TestCommits.settings = settings(
    max_examples=10, stateful_step_count=15, derandomize=True, phases=[Phase.generate]
)
