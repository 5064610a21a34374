# docs/results.md#on-a-gpu. Neither target downloads a model or reads outside data.

DEVICE ?= cuda
# An interpreter that has this project and its packages already, as on a machine with no network.
GPU_PYTHON ?= $(BIN)/python
GPU_ENVIRONMENT := $(if $(filter $(BIN)/python,$(GPU_PYTHON)),$(VENV)/.installed-dev)
GPU_TESTS := tests/gpu tests/pipeline

.PHONY: test-gpu bench-gpu

test-gpu: $(GPU_ENVIRONMENT)
	DEVICE=$(DEVICE) HF_HUB_OFFLINE=1 $(GPU_PYTHON) -m pytest -m gpu $(GPU_TESTS) $(ARGS)

bench-gpu: $(GPU_ENVIRONMENT)
	HF_HUB_OFFLINE=1 $(GPU_PYTHON) -m benchmarks.side_by_side crops effects frames decoding regions \
		maml steps --device $(DEVICE) --random-weights --repeats 1 \
		$(if $(filter cpu,$(DEVICE)),--miniature) $(ARGS)
