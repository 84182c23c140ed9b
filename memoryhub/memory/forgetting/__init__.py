"""Forgetting: tombstones, and all that keeps a forgotten fact out of memory and away from models.

- `actions` forgets and restores facts, and `phrases` recognises a user's request to forget.
- `in_force` reads an owner's tombstones.
- `tombstones` checks a text against them, with `claims`, `codes`, `spellings` and `verbatim`.
- `copies` finds the stored facts and summaries that a new tombstone covers, and `lineage` the linked messages.
- `sweeping` holds those copies after a forgetting has been answered.
- `verdicts` keeps what the tombstones have said of stored texts, so that each is judged once.
- `sieve`, `messages` and `titles` withhold forgotten text from models, and `strings` takes JSON apart for them.
"""
