"""`memoryhub-claude`: setting Claude Code up to keep its memory in memoryhub, and the hooks that do so."""
