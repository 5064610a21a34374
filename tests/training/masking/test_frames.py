import pytest
import torch

from primschema import draw_masks
from primtrain import clips_to_frames
from training.masking.texts import samples_seen

T = torch.tensor
BATCH = {
    "duration": [6.0, 1.0],
    "clip_starts": [[0, 2, 4], [0, 0.3]],
    "clip_ends": [[2, 4, 6], [0.7, 1]],  # The second video's clips overlap.
}
TIMES = [[0, 1.9, 2, 4, 6], [0.1, 0.5, 0.7, -1, -1]]


def test_a_frame_takes_the_mask_of_the_clip_that_holds_its_time():
    flags = T([[True, False, True], [True, False, False]])
    assert clips_to_frames(flags, BATCH, TIMES).tolist() == [[1, 1, 0, 1, 1], [1, 1, 0, 0, 0]]
    assert clips_to_frames(flags, BATCH, TIMES, overlap="keep")[1].tolist() == [1, 0, 0, 0, 0]


def test_the_objective_masks_whole_frames():
    drawn = draw_masks("ab", [[1]] * 2, [[0, 1, 1], [1, 0]], seed=0, epoch=0)
    masks = clips_to_frames(drawn, BATCH, TIMES)
    seen = samples_seen(T([[5], [6]]), torch.ones(2, 5, 3, 4, 4), masks)
    assert any(each.any() for each in masks.visual)
    for sample, hidden in masks.visual._asdict().items():
        assert seen[sample][1].sum((2, 3, 4)).equal(48.0 * ~hidden)


def test_frame_numbers_are_refused():
    with pytest.raises(ValueError, match="in seconds"):
        clips_to_frames(torch.ones(2, 3, dtype=torch.bool), BATCH, [[0, 30, 60]] * 2)
