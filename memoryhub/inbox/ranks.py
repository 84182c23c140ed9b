"""The order of the inbox. Within a rank the oldest item comes first."""

from enum import IntEnum


class Rank(IntEnum):
    # An agent is stopped until the item is decided.
    BLOCKING = 0
    SECRET = 1
    LOSS = 2
    OFTEN_RECALLED = 3
    USUAL = 4
    # Nothing goes wrong while the item waits.
    LOW = 5
