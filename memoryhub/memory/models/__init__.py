from memoryhub.memory.models.facts import (
    LIVE,
    RECALLED,
    SECRET_CAUSES,
    Cause,
    Fact,
    FactState,
    FactVersion,
    Link,
    Source,
    Status,
    TombstoneState,
)
from memoryhub.memory.models.history import Census, Change, ChangeKind
from memoryhub.memory.models.judged import TextVector, Verdict
from memoryhub.memory.models.pairs import LABELLED, Pair, as_judged
from memoryhub.memory.models.suspects import Suspect
from memoryhub.memory.models.topics import TOPIC_STATE, Gone, Topic, TopicSession, TopicVersion
from memoryhub.memory.models.traces import Delivery, Given, Recall
from memoryhub.memory.models.transcripts import Message, Session

__all__ = [
    "LABELLED",
    "LIVE",
    "RECALLED",
    "SECRET_CAUSES",
    "TOPIC_STATE",
    "Cause",
    "Census",
    "Change",
    "ChangeKind",
    "Delivery",
    "Fact",
    "FactState",
    "FactVersion",
    "Given",
    "Gone",
    "Link",
    "Message",
    "Pair",
    "Recall",
    "Session",
    "Source",
    "Status",
    "Suspect",
    "TextVector",
    "TombstoneState",
    "Topic",
    "TopicSession",
    "TopicVersion",
    "Verdict",
    "as_judged",
]
