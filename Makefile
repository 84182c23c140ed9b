PORT ?= 8000
UV := $(shell command -v uv 2>/dev/null || echo .tools/bin/uv)
BIN := .venv/bin

.PHONY: run test test-adapters test-postgres coverage lint format wheel drill fixtures setup frameworks

run: setup
	exec $(BIN)/memoryhub serve --demo --port $(PORT)

test: setup
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

# The tests that drive a browser, or start an installation of their own.
.PHONY: test-slow
test-slow: setup
	$(BIN)/pytest -n 2 --dist loadfile -m slow $(ARGS)

# The adapters and the manual's examples, with the real agent frameworks against a scripted model.
test-adapters: frameworks
	$(BIN)/pytest tests/adapters $(ARGS)

# The tests of `test` and `test-slow`, on a PostgreSQL and a Redis that are started for them.
test-postgres: setup
	$(BIN)/python -m tests.servers $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# `make test`, with a report of the lines that it misses. Servers that they start are not measured.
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

# The tests of hosted runs, through OpenAI's Responses and Anthropic's Messages. `make test` uses chat completions.
.PHONY: test-protocols test-llama
PROTOCOL_TESTS := $(addprefix tests/harness/test_,caching.py compaction.py forgetting.py modes_and_todos.py \
	odd_tools.py runs.py sources.py stopping.py sub_agents.py trouble.py)
test-protocols: setup
	TEST_WIRE=gpt $(BIN)/pytest -n 2 --dist loadfile $(PROTOCOL_TESTS) $(ARGS)
	TEST_WIRE=claude $(BIN)/pytest -n 2 --dist loadfile $(PROTOCOL_TESTS) $(ARGS)

# A real llama.cpp, whose llama-server must be on PATH, with a small model from the hub.
test-llama: setup
	$(BIN)/pytest tests/llama_cpp $(ARGS)

drill: setup
	$(BIN)/python -m tests.drill $(ARGS)

# The tutorial's screenshots, taken by following it. Needs Chromium.
.PHONY: pictures
pictures: setup
	$(BIN)/python -m tests.manual.tutorial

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

# uv takes an installed Python that pyproject.toml allows, and otherwise downloads one.
setup: $(UV)
	@case "$$(uname -sm) $$(sw_vers -productVersion 2>/dev/null)" in \
		"Darwin x86_64 "*) echo "memoryhub needs onnxruntime, which has no build for Intel Macs or Rosetta; use a Linux container." >&2; exit 1;; \
		"Darwin arm64 1"[0-3].*) echo "memoryhub needs onnxruntime, which has no build before macOS 14; upgrade, or use a Linux container." >&2; exit 1;; \
	esac
	@$(UV) python find >/dev/null 2>&1 || $(UV) python install --no-bin 3.13 >/dev/null 2>&1 || \
		{ echo "memoryhub needs Python 3.11 to 3.14, for onnxruntime. None is installed, and uv could not download one." >&2; exit 1; }
	$(UV) sync --locked --inexact --quiet

frameworks: $(UV)
	$(UV) sync --locked --quiet --group adapters

# Debian's Python has no venv module by default, but pip can install into a folder.
.tools/bin/uv:
	python3 -m venv .tools && .tools/bin/pip install --quiet uv || python3 -m pip install --quiet --upgrade --target .tools uv
