"""Reading posts: `archives` finds the records in files, and `formats` understands each one."""

from deadpan.inputs.messages import MessageReader
from deadpan.inputs.registry import RegistryAway
from deadpan.inputs.settings import InputSettings

__all__ = ["InputSettings", "MessageReader", "RegistryAway"]
