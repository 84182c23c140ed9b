"""Parsers that the importers use."""
