PORT ?= 8000
UV := $(shell command -v uv 2>/dev/null || echo .tools/bin/uv)
BIN := .venv/bin

.PHONY: run test test-adapters test-postgres coverage lint format wheel drill fixtures setup frameworks

run: setup
	exec $(BIN)/memoryhub serve --demo --port $(PORT)

test: setup
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The adapters and the manual's examples, with the real agent frameworks against a scripted model.
test-adapters: frameworks
	$(BIN)/pytest tests/adapters $(ARGS)

# The same tests, on a PostgreSQL and a Redis that are started for them.
test-postgres: setup
	$(BIN)/python -m tests.servers $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The same tests, with a report of the lines that they miss. Servers that they start are not measured.
coverage:
	$(MAKE) test ARGS="--cov $(ARGS)"

wheel: setup
	$(BIN)/python -m tests.wheel $(ARGS)
	$(BIN)/python -m tests.client_wheel

# The hooks, with the real Claude Code against a scripted model. The program is in a package for this platform.
.PHONY: test-claude-code
test-claude-code: setup
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix .claude-code @anthropic-ai/claude-code@2.1.358
	TEST_CLAUDE_CODE=$$(ls "$$PWD"/.claude-code/node_modules/@anthropic-ai/claude-code-*/claude | head -n 1) \
		$(BIN)/pytest tests/claude_code $(ARGS)

drill: setup
	$(BIN)/python -m tests.drill $(ARGS)

# For each release: a database and an export that every later one must open.
fixtures: setup
	$(BIN)/python -m tests.operations.releases

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check --lint
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/django-admin makemigrations --check --dry-run --settings tests.settings --pythonpath .

format: setup
	$(BIN)/ruff format .
	$(BIN)/djlint templates --reformat --quiet --warn

setup: $(UV)
	$(UV) sync --locked --inexact --quiet

frameworks: $(UV)
	$(UV) sync --locked --quiet --group adapters

# Debian's Python has no venv module by default, but pip can install into a folder.
.tools/bin/uv:
	python3 -m venv .tools && .tools/bin/pip install --quiet uv || python3 -m pip install --quiet --upgrade --target .tools uv
