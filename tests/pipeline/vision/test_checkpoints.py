import pickle

import numpy as np
import pytest
import torch

from primprep.vision.checkpoints import read_checkpoint
from primschema.errors import PrimError


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_are_read_in_every_protocol(tmp_path, protocol):
    path = tmp_path / "model.pkl"
    path.write_bytes(pickle.dumps({"w": np.float32([1.5, -2]), "lr": np.float32(2)}, protocol))
    content = read_checkpoint(path)
    assert (content["w"].tolist(), content["lr"]) == ([1.5, -2], 2)


def test_arrays_are_read_as_python_2_pickled_them(tmp_path):
    path = tmp_path / "model.pkl"
    path.write_bytes(
        b"\x80\x02}U\x01wcnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x01\x85cnumpy\ndtype\nU\x02f4K\x00K\x01\x87R"
        b"(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89U\x04\x00\x00\xc0\xbftbs."
    )
    assert read_checkpoint(path)["w"].tolist() == [-1.5]


def test_the_format_from_before_torch_1_6_is_read_only_if_torch_can_do_it_safely(tmp_path):
    path = tmp_path / "model.pth"
    torch.save({"w": torch.tensor([1.5])}, path, _use_new_zipfile_serialization=False)
    try:
        torch.load(path, weights_only=True)
    except pickle.UnpicklingError:
        with pytest.raises(PrimError, match=r"before torch 1\.6.*\.safetensors"):
            read_checkpoint(path)
    else:
        assert read_checkpoint(path)["w"].tolist() == [1.5]


@pytest.mark.parametrize("name", ["model.pkl", "model.pth", "model.safetensors"])
def test_a_checkpoint_cannot_run_code(tmp_path, name):
    marker = tmp_path / "ran"

    class TouchesMarker:
        def __reduce__(self):
            return open, (str(marker), "w")

    (tmp_path / name).write_bytes(pickle.dumps({"model": TouchesMarker()}, protocol=2))
    with pytest.raises(PrimError, match="cannot be read as a checkpoint"):
        read_checkpoint(tmp_path / name)
    assert not marker.exists()
