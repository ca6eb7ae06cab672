"""The format samples beside this checkout, as they are and as people repack them."""

import gzip
import json
import zipfile

from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.inputs.archives import Archives
from deadpan.inputs.formats import parse_message, to_message


def inspected(path, **options):
    result = CliRunner().invoke(
        app, ["inspect", str(path), "--json"], catch_exceptions=False, **options
    )
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    posts = [
        {name: row[name] for name in ("id", "created_at", "text")} | {"images": len(row["images"])}
        for row in rows
        if row["kind"] == "post"
    ]
    return {
        "posts": sorted(posts, key=lambda post: post["id"]),
        "deletes": [row["id"] for row in rows if row["kind"] == "delete"],
        "dead_letters": sum(row["kind"] == "rejected" for row in rows),
    }


def samples(shared):
    for name, expected in json.loads((shared / "formats/expected.json").read_bytes()).items():
        expected["posts"].sort(key=lambda post: post["id"])
        yield shared / "formats/samples" / name, expected


def test_every_sample_gives_its_expected_result(shared):
    for path, expected in samples(shared):
        assert inspected(path) == expected, path.name


def test_samples_compressed_and_piped_give_the_same(shared):
    for path, expected in samples(shared):
        if path.is_file():
            assert inspected("-", input=gzip.compress(path.read_bytes())) == expected, path.name


def test_samples_zipped_on_a_mac_without_extensions_give_the_same(shared, tmp_path):
    for path, expected in samples(shared):
        if path.is_file():
            with zipfile.ZipFile(tmp_path / "repacked", "w") as archive:
                archive.write(path, "My export/posts")
                archive.writestr("__MACOSX/My export/._posts", b"\0\5\x16\7")
                archive.writestr("My export/read me", "Collected in spring.")
            assert inspected(tmp_path / "repacked") == expected, path.name


def test_text_samples_saved_by_windows_give_the_same(shared, tmp_path):
    for path, expected in samples(shared):
        if path.suffix in (".json", ".jsonl", ".ndjson", ".sse", ".csv"):
            text = path.read_text("utf-8-sig")
            for encoding in ("utf-16", "utf-16-be", "utf-8-sig"):
                (tmp_path / "saved").write_text(text, encoding, newline="\r\n")
                assert inspected(tmp_path / "saved") == expected, (path.name, encoding)


def test_every_sample_survives_publishing(shared):
    for record in Archives([path for path, _ in samples(shared)]):
        for item in record.parse():
            assert parse_message(to_message(item)) == [item]
