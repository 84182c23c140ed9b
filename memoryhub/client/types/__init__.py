"""What the REST API answers. The server builds its schema from these, and the client parses into them."""

from .approvals import Approval, Condition, Rule, Tool, ToolResult, Verdict
from .common import Answer, EndUserLink, Job, Owner, Page, Problem
from .erasure import Left, Receipt, Suspect, SuspectDecided
from .facts import Change, Fact, Kept, Source, Status, Tombstone, Topic, Undone, Written
from .recall import Context, Given, Hit, Recall, Sifted, Withheld
from .review import After, Before, Hunk, InboxItem, InboxKind, Proposal
from .runs import File, FileContent, FileEntry, Run
from .transcripts import Appended, Message, Role, Session, StoredMessage

__all__ = [
    "After",
    "Answer",
    "Appended",
    "Approval",
    "Before",
    "Change",
    "Condition",
    "Context",
    "EndUserLink",
    "Fact",
    "File",
    "FileContent",
    "FileEntry",
    "Given",
    "Hit",
    "Hunk",
    "InboxItem",
    "InboxKind",
    "Job",
    "Kept",
    "Left",
    "Message",
    "Owner",
    "Page",
    "Problem",
    "Proposal",
    "Recall",
    "Receipt",
    "Role",
    "Rule",
    "Run",
    "Session",
    "Sifted",
    "Source",
    "Status",
    "StoredMessage",
    "Suspect",
    "SuspectDecided",
    "Tombstone",
    "Tool",
    "ToolResult",
    "Topic",
    "Undone",
    "Verdict",
    "Withheld",
    "Written",
]
