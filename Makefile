PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
MINUTES ?= 8
BIN := $(VENV)/bin

.PHONY: install demo demo-stereo test lint gpu docs

install: $(VENV)/.installed

# opencv-python needs libGL, which servers often lack. There the headless build takes its place.
define install
	$(BIN)/python -m pip install -e "$(1)"
	$(BIN)/python -c "import cv2" 2>/dev/null || { \
		$(BIN)/python -m pip uninstall -y opencv-python && \
		$(BIN)/python -m pip install --force-reinstall --no-deps opencv-python-headless; }
	touch $@
endef

$(BIN)/python:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 14) and \
		'evdeblur needs Python 3.14: make PYTHON=/path/to/python3.14 ...')"
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(call install,.)

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(call install,.[dev])
	touch $(VENV)/.installed $(VENV)/.installed-docs

$(VENV)/.installed-docs: pyproject.toml | $(BIN)/python
	$(call install,.[docs])
	touch $(VENV)/.installed

demo demo-stereo: $(VENV)/.installed
	$(BIN)/python train.py --config configs/$@.yaml
	@$(BIN)/python test.py --config configs/$@.yaml --method blurry output=runs/$@/blurry test.pictures=0
	@$(BIN)/python test.py --config configs/$@.yaml --method edi output=runs/$@/edi test.pictures=0
	@$(BIN)/python test.py --checkpoint runs/$@/last.safetensors

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal

gpu: $(VENV)/.installed-dev
	$(BIN)/python scripts/dev/gpu-report --minutes $(MINUTES)

# It starts afresh, because Sphinx checks the links only of the pages that it reads.
docs: $(VENV)/.installed-docs
	rm -rf build/docs build/doctrees
	$(BIN)/python -m sphinx -q -W -c docs/site -d build/doctrees . build/docs
	@echo "Open build/docs/index.html in a browser."

# mypy reads the source laid out as it is installed, with data/ inside evdeblur/.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -pr evdeblur cmta stednet train.py test.py build/typed
	rm build/typed/evdeblur/data.py && cp -pr data build/typed/evdeblur/data
	cd build/typed && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache
