# See docs/results.md#speed. ARGS picks benchmarks and gives flags: make bench ARGS="loading --repeats 1"

DATA ?= data
SPACY_ENV := .conda/spacy
SIDE_BY_SIDE = -m benchmarks.side_by_side --data "$(DATA)"
# spaCy's models are not on PyPI. Without a conda tool, spaCy's own download is used.
SPACY_MODEL := $(if $(CONDA_TOOL),$(SPACY_ENV)/en_core_web_md)

.PHONY: bench bench-detectron2

bench: $(VENV)/.installed-dev $(SPACY_MODEL)
	$(BIN)/python $(SIDE_BY_SIDE) $(SPACY_MODEL:%=--spacy-model %/en_core_web_md-3.8.0) $(ARGS)

bench-detectron2: $(DETECTRON2_INSTALLED)
	$(DETECTRON2_PYTHON) $(SIDE_BY_SIDE) regions $(ARGS)

$(SPACY_ENV)/en_core_web_md:
	"$(CONDA_TOOL)" create --yes --quiet --prefix "$(CURDIR)/$(SPACY_ENV)" --override-channels \
		--channel conda-forge --no-deps spacy-model-en_core_web_md=3.8.0
