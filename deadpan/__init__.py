"""deadpan flags sarcastic social posts, and says what their authors mean.

The names in `__all__` are the public interface. Each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deadpan.analyzer import Analyzer
    from deadpan.errors import StreamError
    from deadpan.models.errors import ModelError
    from deadpan.reading import scan
    from deadpan.records import Result

__all__ = ["Analyzer", "ModelError", "Result", "StreamError", "scan"]

_HOMES = {
    "Analyzer": "analyzer",
    "ModelError": "models.errors",
    "Result": "records",
    "StreamError": "errors",
    "scan": "reading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'deadpan' has no attribute {name!r}")
    return getattr(import_module(f"deadpan.{_HOMES[name]}"), name)
