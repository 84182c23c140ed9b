"""Turning rows into what pages show: diffs, changes and pictures."""
