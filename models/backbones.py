"""Pretrained networks, fetched by name on first use and read from the cache afterwards."""

import hashlib
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from tokenizers import Tokenizer

from deadpan.models.errors import ModelError

PICTURE_FILES = ("config.json", "model.safetensors")
TEXT_FILES = (*PICTURE_FILES, "tokenizer.json")


def locate(name: str, files: tuple[str, ...] = TEXT_FILES, *, verify: bool = True) -> Path:
    """The folder that holds backbone `name`, which is a hub name or itself a folder.

    Damaged weights would still load, so a file that fails its hash is downloaded again.
    """
    if Path(name).is_dir():
        return Path(name)
    folder, reason = _cached(name, files), "it lacks one of its files"
    damaged = _damaged(folder, files) if folder and verify else []
    if folder and not damaged:
        return folder
    from huggingface_hub import snapshot_download  # Slow to import, and seldom needed.

    try:
        snapshot_download(name, allow_patterns=list(files), force_download=bool(damaged))
    except Exception as error:  # The hub client lets its HTTP library's errors through.
        reason = type(error).__name__
    if (folder := _cached(name, files)) and not (damaged := _damaged(folder, files)):
        return folder
    trouble, again = (
        (f"has a damaged {damaged[0]}", " --force-download") if damaged else ("is not cached", "")
    )
    raise ModelError(
        f"The backbone {name} {trouble} and could not be downloaded ({reason}). "
        f"On a connected machine run `hf download {name} {' '.join(files)}{again}`, "
        "then copy its Hugging Face cache here (HF_HOME, by default ~/.cache/huggingface)."
    )


def load_tokenizer(name: str, max_tokens: int) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(locate(name, ("tokenizer.json",)) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    # "[SEP]" or "</s>" typed in a post is text, not an instruction to the model.
    tokenizer.encode_special_tokens = True
    return tokenizer


def _cached(name: str, files: tuple[str, ...]) -> Path | None:
    try:
        found = [try_to_load_from_cache(name, file) for file in files]
    except ValueError:
        raise ModelError(f"The backbone {name} is neither a folder nor a hub name.") from None
    return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None


def _damaged(folder: Path, files: tuple[str, ...]) -> list[Path]:
    return [folder / file for file in files if not _is_whole(folder / file)]


def _is_whole(file: Path) -> bool:
    """The cache links a file to a blob that is named by its SHA-256, or by git's hash if small."""
    if not file.is_symlink():
        return True
    expected = file.readlink().name
    as_git = hashlib.sha1(b"blob %d\0" % file.stat().st_size, usedforsecurity=False)
    if (digest := {40: as_git, 64: hashlib.sha256()}.get(len(expected))) is None:
        return True
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest() == expected
