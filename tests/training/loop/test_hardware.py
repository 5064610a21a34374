"""What a run asks of PyTorch on a GPU, with the GPUs themselves mocked."""

import os

import pytest
import torch

from primtrain.loop.hardware import Hardware


@pytest.fixture
def selected_gpus(monkeypatch):
    selected = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr(torch.cuda, "set_device", selected.append)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    had_cudnn_attention = torch.backends.cuda.cudnn_sdp_enabled()
    yield selected
    torch.backends.cuda.enable_cudnn_sdp(had_cudnn_attention)


def test_fp32_is_not_tf32_and_only_the_chosen_gpu_is_selected(selected_gpus):
    Hardware.choose("cuda:1", None, "fp32")
    assert selected_gpus == [torch.device("cuda", 1)]
    assert not (torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32)
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(("cores", "workers"), [(1, 0), (3, 2), (16, 4)])
def test_the_loader_keeps_to_the_cores_of_its_job(selected_gpus, monkeypatch, cores, workers):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    assert Hardware.choose("cuda", None).workers == workers
