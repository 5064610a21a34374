# Detectron2 is not on PyPI, so it gets an environment of its own, from conda-forge.
# For a GPU: make install-detectron2 DETECTRON2_BUILD=cuda

CONDA_TOOL ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
# Default to the build that is already installed.
DETECTRON2_BUILD ?= $(or $(subst .conda/detectron2/.created-,,$(wildcard .conda/detectron2/.created-*)),cpu)
DETECTRON2_ENV := $(CURDIR)/.conda/detectron2
DETECTRON2_PYTHON := "$(DETECTRON2_ENV)/bin/python"
DETECTRON2_CREATED := .conda/detectron2/.created-$(DETECTRON2_BUILD)
DETECTRON2_INSTALLED := .conda/detectron2/.installed-$(DETECTRON2_BUILD)
# Without the floor, the solver may choose a build for a PyTorch that is too old for the project.
DETECTRON2_PACKAGES := 'python>=3.11,<3.13' 'detectron2=0.6=$(DETECTRON2_BUILD)*' \
	'pytorch>=2.9=$(DETECTRON2_BUILD)*' 'setuptools<82' pip
# Without this, the solver offers no CUDA build where it sees no driver, as on a login node.
CONDA_OVERRIDE_CUDA ?= $(if $(filter cuda,$(DETECTRON2_BUILD)),12.9)

.PHONY: install-detectron2 test-detectron2

install-detectron2: $(DETECTRON2_INSTALLED) ## Install Detectron2 and the project into .conda/detectron2

# The tests skip without Detectron2, so import it first, and fail if it is missing.
test-detectron2: $(DETECTRON2_INSTALLED) ## Run the tests that need Detectron2
	$(DETECTRON2_PYTHON) -c "import detectron2.model_zoo"
	$(DETECTRON2_PYTHON) -m pytest -m detectron2 $(ARGS)

# The model zoo imports setuptools' pkg_resources.
$(DETECTRON2_CREATED):
	@test -n "$(CONDA_TOOL)" || { echo "Detectron2 comes from conda-forge, which needs" \
		"micromamba, mamba or conda on PATH. Install one, or see docs/backends.md for" \
		"building Detectron2 from source." >&2; exit 1; }
	rm -rf "$(DETECTRON2_ENV)"
	CONDA_OVERRIDE_CUDA=$(CONDA_OVERRIDE_CUDA) "$(CONDA_TOOL)" create --yes \
		--prefix "$(DETECTRON2_ENV)" --override-channels --channel conda-forge $(DETECTRON2_PACKAGES)
	touch $@

# Detectron2 is compiled against this torch, so pip is held to the versions that are there.
$(DETECTRON2_INSTALLED): $(DETECTRON2_CREATED) pyproject.toml
	$(DETECTRON2_PYTHON) -m pip list --format=freeze \
		| grep -E '^(torch|torchvision|setuptools)==' > .conda/detectron2/constraints.txt
	$(DETECTRON2_PYTHON) -m pip install --quiet --constraint .conda/detectron2/constraints.txt \
		--editable '.[test]'
	touch $@
