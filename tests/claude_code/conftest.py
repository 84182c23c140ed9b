import os

# These need the program that `make test-claude-code` fetches.
collect_ignore_glob = [] if os.environ.get("TEST_CLAUDE_CODE") else ["test_*.py"]
