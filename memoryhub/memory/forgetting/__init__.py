"""Forgetting: tombstones, and all that keeps a forgotten fact out of memory and away from models.

`actions` forgets and restores facts. `tombstones` checks a text against an owner's tombstones, with the help of
`codes` and `verbatim`. `copies` finds the stored facts and summaries that say what a new tombstone covers.
`sieve` and `titles` withhold forgotten text from models. `phrases` recognises a user's request to forget.
"""
