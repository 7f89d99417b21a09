PYTHON ?= python3
BIN := .venv/bin
LABEL_BIN := .venv-label/bin
PORT ?= 8000
# Paths reach the recipes through the environment, so that the shell never reads them as code.
export DATA UNLABELLED SMARTPHONE HAM10000 SKIN NOT_SKIN EXTRA STUDIES PORT

.PHONY: test test-cuda test-newest lint demo weights zoo label test-label

test: .venv/dev node_modules/ready
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The training, overlay and click tests, on a GPU.
test-cuda: .venv/dev
	$(BIN)/pytest --cuda

# What a new user gets today: the newest packages that the bounds allow, in a new environment.
test-newest:
	uv venv --quiet --clear --python $(PYTHON) .venv-newest
	uv pip install --quiet --upgrade --python .venv-newest ".[train,dicom]"
	.venv-newest/bin/dermseg practice -o .venv-newest/data --count 20
	.venv-newest/bin/dermseg train .venv-newest/data -o .venv-newest/run --start-from lite --epochs 1
	.venv-newest/bin/dermseg predict .venv-newest/data -o .venv-newest/masks --model .venv-newest/run

lint: .venv/dev node_modules/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=bundle $(BIN)/lint-imports --no-cache
	npm run --silent lint

demo: .venv/train
	@$(BIN)/python tools/demo.py $${DATA:+"$$DATA"}

# Rebuilds the shipped weights from the data that the model card names. A stopped run resumes.
weights: .venv/train
	$(BIN)/python tools/weights.py "$${DATA:?give DATA=folder}" "$${UNLABELLED:?give UNLABELLED=folder}" \
		"$${SMARTPHONE:?give SMARTPHONE=list.csv}" "$${HAM10000:?give HAM10000=list.csv}" \
		"$${SKIN:?give SKIN=folder}" "$${NOT_SKIN:?give NOT_SKIN=folder}" $${EXTRA:+--extra "$$EXTRA"}

zoo: .venv/train
	$(BIN)/python tools/zoo_zip.py dist

label: .venv-label/ready
	$(LABEL_BIN)/python tools/label.py "$${STUDIES:?give STUDIES=folder}" --port "$$PORT"

test-label: .venv/dev .venv-label/ready
	$(BIN)/pytest -m label

.venv/train .venv/dev: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$(@F)]"
	touch $@

node_modules/ready: package-lock.json
	npm ci --silent
	touch $@

.venv-label/ready: pyproject.toml tools/label-requirements.txt
	test -x $(LABEL_BIN)/pip || $(PYTHON) -m venv .venv-label
	$(LABEL_BIN)/pip install --quiet --editable ".[train]" --requirement tools/label-requirements.txt
	$(LABEL_BIN)/pip install --quiet --no-deps monailabel==0.8.5 pydicom-seg==0.4.1
	touch $@
