"""Announcing new inbox items to the operator's URL. An announcement holds ids, and never text."""
