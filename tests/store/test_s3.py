import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest
from botocore.exceptions import ClientError
from typer.testing import CliRunner

import deadpan
from deadpan.analytics import feedback
from deadpan.cli import app
from deadpan.errors import StoreUnavailable, StreamError
from deadpan.inputs.archives.disk import Meter, absolute, is_results
from deadpan.inputs.archives.stored_results import stored_records
from deadpan.store.creating import start_table
from deadpan.store.erasing import erase_old_versions
from deadpan.store.files import Busy, files_at, lease
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.pending import PendingExplanations
from deadpan.store.rewriting import merge_files
from deadpan.store.table import ResultTable, Span
from deadpan.store.view import raw_rows
from tests.dashboard.serving import answering, running
from tests.s3 import KEYS, faulty_proxy
from tests.support import store, wait_for


@pytest.fixture
def proxy(s3, s3_server, monkeypatch):
    with faulty_proxy(s3_server.endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


def span(start, end):
    return Span(start, end, [{"kind": "post", "key": str(n)} for n in range(start or 0, end)])


def keys(results):
    return sorted(map(int, raw_rows(results).select("key").collect()["key"]))


def stored_files(table):
    days = table.files.children("kind=post")
    return [f"kind=post/{d}/{n}" for d in days for n in table.files.children(f"kind=post/{d}")]


def post(name, **columns):
    words = {"text": f"words of {name}", "created_at": datetime.now(UTC)}
    return {"key": name, "id": name, "sarcastic": True, "score": 0.9} | words | columns


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_server_listens_on_loopback_alone(s3_server):
    connections = psutil.Process(s3_server.pid).net_connections()
    assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.critical
def test_launchers_and_writers_that_race_make_one_table_and_store_each_record_once(s3):
    def create():
        with suppress(StoreUnavailable):  # A server that has just started can answer too late.
            return ResultTable.create(s3)

    def race(_):
        table = wait_for(create, 120)
        while (position := table.position("a")) != 8:
            table.commit({"a": span(position, (position or 0) + 1)})
        return table.id

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(race, range(3))) == {ResultTable(s3).id}
    assert keys(s3) == list(range(8))
    assert len(stored_files(ResultTable(s3))) == 8


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_server_without_conditional_writes_is_refused(s3, proxy, header):
    proxy.ignores = header
    with pytest.raises(StreamError, match=f"does not honour {header} "):
        ResultTable.create(s3)
    assert files_at(s3).children() == []


@pytest.mark.parametrize("fault", ["refuses", "loses_answer"])
def test_a_commit_that_the_server_fails_is_stored_once_when_offered_again(s3, proxy, fault):
    table = ResultTable.create(s3)

    def from_the_commit_on(method, path):
        if method == "PUT" and "_delta_log" in path:
            proxy.refuses = lambda method, path: True
            return True
        return False

    setattr(proxy, fault, from_the_commit_on)
    with pytest.raises(StoreUnavailable, match="503"):
        table.commit({"a": span(None, 3)})
    proxy.refuses = proxy.loses_answer = lambda method, path: False
    assert table.commit({"a": span(None, 3)}) == set()
    assert keys(s3) == [0, 1, 2]
    assert len(stored_files(table)) == 1


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "mistyped"}, "SignatureDoesNotMatch"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no AWS credentials"),
        ({"AWS_ENDPOINT_URL": "not a URL"}, "Invalid endpoint"),
    ],
)
def test_a_wrong_setting_is_named(s3, monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(StoreUnavailable, match=cause):
        ResultTable.probe_location(s3)


def test_with_no_region_set_the_buckets_own_is_used(s3, proxy, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    proxy.region = "eu-west-2"
    ResultTable.create(s3).commit({"a": span(None, 2)})
    assert keys(s3) == [0, 1]


def test_probing_leaves_nothing_and_other_files_are_left_alone(s3):
    ResultTable.probe_location(s3)
    assert files_at(s3).children() == []
    files_at(s3).write("thesis/draft.txt", b"mine")
    with pytest.raises(StreamError, match="holds other files"):
        ResultTable.create(s3)


def test_a_profiles_temporary_keys_are_renewed_for_every_library(s3, proxy, tmp_path, monkeypatch):
    def issue(key):
        soon = datetime.now(UTC) + timedelta(minutes=5)  # So near that each use renews them.
        keys = {"AccessKeyId": key, "SecretAccessKey": KEYS[key], "Expiration": soon.isoformat()}
        (tmp_path / "keys").write_text(json.dumps({"Version": 1} | keys))

    (tmp_path / "config").write_text(f"[profile job]\ncredential_process = cat {tmp_path}/keys\n")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "job")
    issue("first-key")
    table = ResultTable.create(s3)
    table.commit({"a": span(None, 1)})
    earlier = raw_rows(s3)
    assert set(proxy.keys) == {"first-key"}

    issue("second-key")
    proxy.keys.clear()
    table.commit({"a": span(1, 2)})
    table.delta.optimize.compact()
    assert earlier.collect()["key"].to_list() == ["0"]
    assert set(proxy.keys) == {"second-key"}


def test_a_lock_has_one_holder_and_a_silent_holder_loses_it(s3, monkeypatch):
    files = files_at(s3)
    with files.lock("job.lock"), pytest.raises(Busy), files.lock("job.lock"):
        pass
    with files.lock("job.lock") as is_held:
        assert is_held()
        monkeypatch.setattr(lease, "LIFETIME", timedelta(seconds=-5))
        with files.lock("job.lock"):
            assert not is_held()


def test_answers_given_at_once_are_all_kept(s3):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda key: feedback.record(s3, key, True), "abcdef"))
    assert sorted(feedback.answers(s3).latest) == list("abcdef")


@pytest.fixture
def versioned(s3, s3_server):
    """A location in a bucket that keeps old versions, and a function for the texts in all."""
    client, prefix = s3_server.client(), f"{s3.name}/"
    with suppress(ClientError):
        client.create_bucket(Bucket="versioned")
    client.put_bucket_versioning(Bucket="versioned", VersioningConfiguration={"Status": "Enabled"})

    def texts():
        found = client.list_object_versions(Bucket="versioned", Prefix=f"{prefix}kind=post")
        replies = (
            client.get_object(Bucket="versioned", Key=each["Key"], VersionId=each["VersionId"])
            for each in found["Versions"]
        )
        return {text for reply in replies for text in pl.read_parquet(reply["Body"].read())["text"]}

    return f"s3://versioned/{s3.name}", texts


def test_erasing_reaches_old_versions_but_not_of_a_file_that_is_still_needed(versioned):
    results, texts = versioned
    store(results, [post("forgotten"), post("deleted")])
    table = store(results, [post("kept")])
    merge_files(table)
    table.files.discard(file.name for file in table.unlisted_files("post"))  # As 0.1 did.
    assert "Erased 1 post" in run("forget", results, "--id", "forgotten")
    assert texts() == {"words of deleted", "words of kept"}
    store(results, [post("deleted", kind="delete")])
    run("compact", results)
    assert texts() == {None, "words of kept"}

    table.refresh()
    table.files.discard(file.name for file in table.data_files("post"))
    assert erase_old_versions(table) is None
    assert texts() == {None, "words of kept"}


def test_the_old_versions_of_an_earlier_table_can_still_be_restored(versioned, s3_server):
    results, texts = versioned
    store(results, [post("earlier")])
    client, prefix = s3_server.client(), results.removeprefix("s3://versioned/")
    for entry in client.list_objects_v2(Bucket="versioned", Prefix=prefix)["Contents"]:
        client.delete_object(Bucket="versioned", Key=entry["Key"])
    time.sleep(1)  # S3's times are in whole seconds.
    start_table(files_at(results))  # SeaweedFS still lists the emptied folders, unlike S3.
    store(results, [post("gone"), post("kept")])
    assert "Erased 1 post" in run("forget", results, "--id", "gone")
    assert texts() == {"words of earlier", "words of kept"}


def test_old_versions_are_erased_across_the_pages_of_their_list(versioned):
    results, texts = versioned
    for name in "abcd":
        table = store(results, [post(name)])
    merge_files(table)
    table.files.discard(file.name for file in table.unlisted_files("post"))
    client, event = table.files._aws.client, "provide-client-params.s3.ListObjectVersions"
    client.meta.events.register(event, lambda params, **_: params.update(MaxKeys=3), "short")
    try:
        assert erase_old_versions(table) is None
    finally:
        client.meta.events.unregister(event, unique_id="short")
    left = client.list_object_versions(Bucket="versioned", Prefix=f"{table.files._prefix}kind=")
    assert (len(left["Versions"]), left.get("DeleteMarkers", [])) == (1, [])
    assert texts() == {f"words of {name}" for name in "abcd"}


@pytest.mark.parametrize("denied", ["?versions", "?versionId="])
def test_old_versions_that_may_not_be_erased_are_said_to_remain(s3, versioned, proxy, denied):
    results, texts = versioned
    proxy.denies = lambda method, path: denied in path
    for location in (s3, results):
        store(location, [post("gone"), post("kept")])
    assert "Erased 1 post" in run("forget", s3, "--id", "gone")
    with pytest.raises(StreamError, match="remain in the bucket's old versions"):
        run("forget", results, "--id", "gone")
    assert "remain in the bucket's old versions" in run("compact", results)
    assert "words of gone" in texts()
    proxy.denies = lambda method, path: False
    assert "remain" not in run("compact", results)
    assert texts() == {"words of kept"}


def test_every_command_works_there(s3, tmp_path):
    store(s3, [post("kept"), post("gone"), post("deleted")])
    table = store(s3, [post("late", status="explanation_pending"), post("deleted", kind="delete")])
    pending = PendingExplanations(s3)
    pending.fill(pending.next(5), [{"explanation": "It is late.", "status": None}])

    assert "Means: It is late." in run("report", s3)
    run("report", s3, "--html", tmp_path / "report.html")
    assert "words of kept" in (tmp_path / "report.html").read_text()
    assert "3 posts" in run("export", s3, "--to", tmp_path / "posts.jsonl", "--pseudonymise")
    assert "0 new alerts" in run("alerts", s3, "--once")
    with answering({}) as receiver:
        handoff = ("handoff", s3, "--handoff-webhook", receiver.url, "--until-caught-up")
        assert "sent 3 posts" in run(*handoff)
        store(s3, [post("next")])
        assert "sent 1 post" in run(*handoff)
    assert "Erased 1 post" in run("forget", s3, "--id", "gone")
    with Heartbeat.cleared_afterwards(s3):
        Heartbeat(api_url=None, lag=7).write(s3)
        assert Heartbeat.read(s3).lag == 7
    assert " to 2. " in run("compact", s3, "--erase-now")

    left = table.files.scan(stored_files(table)).select("text").drop_nulls().collect()["text"]
    assert sorted(left) == ["words of kept", "words of late", "words of next"]
    assert sorted(deadpan.scan(str(s3)).collect()["key"]) == ["kept", "late", "next"]
    with running(s3) as dashboard:
        assert "It is late." in httpx.get(dashboard.url, timeout=60).text
    path = absolute(Path(str(s3)))
    assert is_results(path)
    replayed = [item for r in stored_records(path, None, Meter("", 0)) for item in r.parse()]
    assert sorted(item.key for item in replayed) == ["deleted", "gone", "kept", "late", "next"]
