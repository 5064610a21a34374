import pytest
import torch
from torchvision import transforms

from primtrain import BatchMasks, apply_mask, regions_to_patches, regions_to_pixels, transform_boxes
from primtrain.masking.batch_masks import Hidden
from training.masking.texts import samples_seen

T = torch.tensor
SIZE = (4, 8)
# The whole picture, two boxes that overlap, and padding.
BOXES = T([[[0, 0, 8, 4], [0.5, 0, 3.2, 2], [3, 1, 6, 3], [0, 0, 0, 0]]])


def masking(region):
    flags, words = torch.arange(4)[None] == region, T([[False]])
    return BatchMasks(Hidden(words, words), Hidden(flags, flags), T([0.5]))


def drawn(mask):
    return ["".join(".#"[flag] for flag in row) for row in mask[0, 0].tolist()]


def test_only_the_invariant_sample_keeps_what_a_kept_box_shares():
    hidden = regions_to_pixels(masking(1), BOXES, SIZE).visual
    assert drawn(hidden.equivariant) == ["####....", "####....", "........", "........"]
    assert drawn(hidden.invariant) == ["####....", "###.....", "........", "........"]
    flags = masking(1).visual.invariant
    assert regions_to_pixels(flags, BOXES, SIZE).equal(hidden.equivariant)
    assert regions_to_pixels(flags, BOXES, SIZE, overlap="keep").equal(hidden.invariant)


def test_the_whole_images_row_hides_everything_or_else_the_background():
    hidden = regions_to_pixels(masking(0), BOXES, SIZE).visual
    assert hidden.equivariant.all()
    assert drawn(hidden.invariant) == ["....####", "......##", "###...##", "########"]


@pytest.mark.parametrize("patch", [2, (2, 3), 4])
def test_a_patch_is_masked_if_any_of_its_pixels_is(patch):
    corners = torch.rand(20, 5, 2, 2).sort(2).values.flatten(2) * T([17, 12] * 2)
    flags = torch.rand(20, 5) < 0.3
    masked, kept = (
        torch.max_pool2d(regions_to_pixels(each, corners, (12, 17)).float(), patch).flatten(1) > 0
        for each in (flags, ~flags)
    )
    assert regions_to_patches(flags, corners, (12, 17), patch).equal(masked)
    spared = regions_to_patches(flags, corners, (12, 17), patch, overlap="keep")
    assert spared.equal(masked & ~kept)


def test_the_objective_masks_every_channel_and_whole_patches():
    words, masks = T([[5]]), regions_to_pixels(masking(2), BOXES, SIZE)
    _, pixels = samples_seen(words, torch.ones(1, 3, *SIZE), masks)["equivariant"]
    assert (pixels == 0).equal(masks.visual.equivariant.expand(1, 3, *SIZE))
    masks = regions_to_patches(masking(2), BOXES, SIZE, 2)
    _, patches = samples_seen(words, torch.ones(1, 8, 5), masks)["equivariant"]
    assert patches.sum(2).tolist() == [[5, 0, 0, 5, 5, 0, 0, 5]]


@pytest.mark.parametrize("size", [(64, 41), (37, 90)])
@pytest.mark.parametrize(
    ("resize", "crop"),
    [
        (None, 30),
        (None, (47, 71)),
        (100, None),
        (111, 80),
        ((90, 130), None),
        ((90, 130), (61, 99)),
    ],
)
def test_boxes_follow_torchvisions_resize_and_crop(size, resize, crop):
    picture = torch.zeros(1, size[1], size[0])
    picture[:, 10:33, 2:25] = 1
    picture = transforms.Resize(resize)(picture) if resize else picture
    picture = transforms.CenterCrop(crop)(picture) if crop else picture
    box = transform_boxes([[[2, 10, 25, 33]]], [size], resize=resize, crop=crop)
    rows, columns = (picture[0] > 0.5).nonzero().T
    found = T([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    assert (box - found).abs().max() <= 0.55


def test_a_box_that_was_cropped_away_masks_nothing_and_has_no_penalty():
    boxes = transform_boxes(BOXES, [(8, 4)], crop=(4, 1))
    masks = regions_to_pixels(masking(1), boxes, (4, 1))
    assert not masks.visual.equivariant.any()
    assert masks.u.tolist() == [0]


def test_boxes_of_another_picture_are_refused():
    for boxes, size in ((BOXES, (2, 4)), (BOXES, (8, 4)), (BOXES / 8, SIZE)):
        with pytest.raises(ValueError, match="transform_boxes"):
            regions_to_pixels(masking(1), boxes, size)
    with pytest.raises(ValueError, match="a flag for each"):
        regions_to_pixels(masking(1), BOXES[:, 1:], SIZE)
    with pytest.raises(ValueError, match="image_size"):
        transform_boxes(BOXES, [(0, 0)], resize=8)
    for boxes, size in ((BOXES * 2, (8, 4)), (BOXES, (4, 8))):
        with pytest.raises(ValueError, match="image_boxes"):
            transform_boxes(boxes, [size], resize=8)
    mask = regions_to_pixels(masking(1), BOXES, SIZE).visual.invariant
    for shape in ((1, 3, 8, 8), (1, 4, 8, 3), (1, 32, 3)):
        with pytest.raises(ValueError, match="channels, height, width"):
            apply_mask(torch.ones(shape), mask)
