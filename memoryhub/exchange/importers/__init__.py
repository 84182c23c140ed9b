"""One file for each outside format. A file declares itself as `IMPORTER`, and `exchange.formats` finds it."""
