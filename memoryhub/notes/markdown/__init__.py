"""Reading Markdown into facts with their sections. The importers use this too."""
