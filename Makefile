PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-kafka test-train test-reader test-deploy lint reference bench

demo: $(VENV)/.test
	$(BIN)/deadpan demo $(ARGS)

# Needs nothing but Python: Faust runs against librdkafka's mock cluster.
test: $(VENV)/.test
	$(BIN)/pytest -m "not (kafka or train or llama or browser or deploy or install)" $(ARGS)

# Needs Java 17 and Maven, which fetches Apache Kafka.
test-kafka: $(VENV)/.test
	$(BIN)/pytest -m "kafka and not deploy" $(ARGS)

# Installs torch.
test-train: $(VENV)/.train
	$(BIN)/pytest -m train $(ARGS)

# Needs llama.cpp's llama-server, and downloads a language model of 270 MB.
test-reader: $(VENV)/.dev $(VENV)/.train
	$(BIN)/pytest -m llama $(ARGS)

# Needs Java and Maven, and chromium, prometheus, promtool, systemd-analyze and docker-compose.
test-deploy: $(VENV)/.dev
	$(BIN)/pytest -m "browser or deploy or install" $(ARGS)

lint: $(VENV)/.dev $(VENV)/.train
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy -p deadpan
	$(BIN)/lint-imports

reference: $(VENV)/.test
	$(BIN)/python -m docs.generate_reference

# DATA is a folder that holds the three sets of threads named in docs/performance.md.
bench: $(VENV)/.train
	@test -n "$(DATA)" || { echo "Name the threads' folder: make bench DATA=FOLDER"; exit 2; }
	$(BIN)/python -m benchmarks.speed $(DATA) $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra. Every extra brings the tests' own libraries with it.
$(VENV)/.test $(VENV)/.train $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[test,$*]"
	touch $@
