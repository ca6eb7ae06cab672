"""How much input may ask of us. The manual states these, so change both together."""

MIB = 1 << 20

MAX_RECORD_BYTES = 32 * MIB
"""Room for the largest picture as a data URI."""
MAX_HELD_BYTES = 256 * MIB
"""Of what cannot be streamed, such as a repository or a block of Avro."""
MAX_PYTHON_BYTES = MIB
"""Python's parser takes a hundred times the memory of what it reads."""
MAX_LAYERS = 24
"""Of objects, lists and strings around a post. X's web responses have 14."""
MAX_COLUMNS = 2_000
MAX_PATH_DEPTH = 6
MAX_KEY_LENGTH = 200
"""These three bound which of a record's keys are tried for fields."""
MAX_EXTRA_DEPTH = 100
"""orjson writes only 254 levels, and messages wrap `extra` in a few more."""
MAX_PICTURE_BYTES = 20 * MIB

TOO_LARGE = f"the record is larger than the limit of {MAX_RECORD_BYTES // MIB} MiB"
TOO_DEEP = "the record is nested deeper than the limit of about 1,000 levels"
