# The tests of datasets at s3:// URLs start a SeaweedFS server of their own, on loopback.

VENV ?= .venv
CONDA_TOOL ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
SEAWEEDFS_ENV := .conda/seaweedfs
WEED := $(SEAWEEDFS_ENV)/bin/weed

.PHONY: test-s3

# The tests skip without the server, so run it first, and fail if it is missing.
test-s3: $(VENV)/.installed-dev $(WEED) ## Read and verify datasets on a real S3-compatible server
	$(WEED) version
	$(VENV)/bin/pytest -m slow tests/remote $(ARGS)

$(WEED):
	@test -n "$(CONDA_TOOL)" || { echo "SeaweedFS comes from conda-forge, which needs" \
		"micromamba, mamba or conda on PATH. Install one." >&2; exit 1; }
	rm -rf $(SEAWEEDFS_ENV)
	"$(CONDA_TOOL)" create --yes --prefix "$(CURDIR)/$(SEAWEEDFS_ENV)" --override-channels \
		--channel conda-forge 'seaweedfs=4'
