"""Keyed digests, which stand in for a text without giving it away. They are stored, so they must never change."""

import hashlib


def keyed(secret: str, text: str) -> str:
    return hashlib.blake2b(text.encode(), key=bytes.fromhex(secret), digest_size=16).hexdigest()
