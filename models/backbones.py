"""Pretrained networks, fetched by name on first use and read from the cache afterwards."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from tokenizers import Tokenizer

from deadpan.models.errors import ModelError

PICTURE_FILES = ("config.json", "model.safetensors")
TEXT_FILES = (*PICTURE_FILES, "tokenizer.json")


def locate(name: str, files: tuple[str, ...] = TEXT_FILES) -> Path:
    """The folder that holds backbone `name`, which is a hub name or itself a folder."""
    if Path(name).is_dir():
        return Path(name)
    if folder := _cached(name, files):
        return folder
    from huggingface_hub import snapshot_download  # Slow to import, and seldom needed.

    try:
        snapshot_download(name, allow_patterns=list(files))
        reason = "it lacks one of its files"
    except Exception as error:  # The hub client lets its HTTP library's errors through.
        reason = type(error).__name__
    if folder := _cached(name, files):
        return folder
    raise ModelError(
        f"The backbone {name} is not cached and could not be downloaded ({reason}). "
        f"On a connected machine run `hf download {name} {' '.join(files)}`, "
        "then copy its Hugging Face cache here (HF_HOME, by default ~/.cache/huggingface)."
    )


def load_tokenizer(name: str, max_tokens: int) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(locate(name) / "tokenizer.json"))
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
