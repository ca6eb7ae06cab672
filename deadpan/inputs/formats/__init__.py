"""Understanding one record, whoever wrote it and wherever it was found."""

from deadpan.inputs.formats.native import to_message
from deadpan.inputs.formats.reading import Context
from deadpan.inputs.formats.recognition import parse_message

__all__ = ["Context", "parse_message", "to_message"]
