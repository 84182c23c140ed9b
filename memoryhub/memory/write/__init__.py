"""The one write path. An action describes a change in a `Draft`, and then calls `commit`."""

from memoryhub.memory.write.commit import commit, commit_all
from memoryhub.memory.write.draft import Draft, NewFact, NewSource, NewTopic
from memoryhub.memory.write.results import Committed, Outcome, Result

__all__ = [
    "Committed",
    "Draft",
    "NewFact",
    "NewSource",
    "NewTopic",
    "Outcome",
    "Result",
    "commit",
    "commit_all",
]
