"""Pretrained networks, fetched by name on first use and read from the cache afterwards."""

from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache

from deadpan.models.errors import ModelError

FILES = ("config.json", "tokenizer.json", "model.safetensors")


def locate(name: str) -> Path:
    """The folder that holds backbone `name`, which is a hub name or itself a folder."""
    if Path(name).is_dir():
        return Path(name)
    if folder := _cached(name):
        return folder
    try:
        snapshot_download(name, allow_patterns=list(FILES))
        reason = "it lacks one of its files"
    except Exception as error:  # The hub client lets its HTTP library's errors through.
        reason = type(error).__name__
    if folder := _cached(name):
        return folder
    raise ModelError(
        f"The backbone {name} is not cached and could not be downloaded ({reason}). "
        f"On a connected machine run `hf download {name} {' '.join(FILES)}`, "
        "then copy its Hugging Face cache here (HF_HOME, by default ~/.cache/huggingface)."
    )


def _cached(name: str) -> Path | None:
    found = [try_to_load_from_cache(name, file) for file in FILES]
    return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None
