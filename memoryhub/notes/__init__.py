"""Topics as Markdown notes: parsing them, merging a folder's edits, and writing them out again."""
