"""Keeping a folder of Markdown notes in step with a project. The server does all the parsing and merging."""
