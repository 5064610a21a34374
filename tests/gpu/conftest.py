"""`make test-gpu`: each model on $DEVICE beside the CPU, on random weights of the real shapes.

With DEVICE=cpu the models are tiny, and the CPU takes the GPU's paths where it can.
"""

import os

import pytest
import torch


@pytest.fixture(scope="session")
def device():
    name = os.getenv("DEVICE", "cuda")
    if name not in ("cpu", "cuda"):
        pytest.exit(f"DEVICE is {name!r}: choose cuda or cpu.", 1)
    if name == "cuda" and not torch.cuda.is_available():
        pytest.exit("torch sees no GPU. DEVICE=cpu runs these tests in miniature.", 1)
    return name


@pytest.fixture(scope="session")
def full_size(device):
    return device == "cuda"
