"""Keeps writes, decisions, runs, syncs and erasures going while processes are killed.

`make drill` runs it, all on loopback.
"""
