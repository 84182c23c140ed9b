"""Undo is a new change. `changes` reverses given changes, and `writers` takes back a session or an import.

Both keep the rule of `support`: a fact stays while a writer that has not been undone still gives it.
"""

from memoryhub.memory.undoing.changes import undo, undo_all
from memoryhub.memory.undoing.reversal import Undone
from memoryhub.memory.undoing.writers import undo_session

__all__ = ["Undone", "undo", "undo_all", "undo_session"]
