import math

import pytest
import torch
from torch.nn import functional as F

from primtrain import clip_loss, hard_negative_loss


@pytest.fixture
def rows():
    return torch.randn(4, 8), torch.randn(4, 8), torch.randn(3, 8)


def surprise(query, right, wrong, scale):
    weights = [math.exp(scale * F.cosine_similarity(query, each, 0)) for each in (right, *wrong)]
    return -math.log(weights[0] / sum(weights))


def test_without_negatives_it_is_open_clips_loss(rows):
    from open_clip.loss import ClipLoss

    images, texts, _ = rows
    theirs = ClipLoss()(F.normalize(images), F.normalize(texts), torch.tensor(7.0)).item()
    assert clip_loss(images, texts, scale=7) == pytest.approx(theirs, rel=1e-5)


@pytest.mark.parametrize("ids", [list("abac"), torch.tensor([5, 6, 5, 7])])
def test_an_image_rejects_all_negatives_but_not_its_other_caption(rows, ids):
    images, texts, negatives = rows
    images[2] = images[0]
    terms = []
    for own in range(4):
        others = [row for row in range(4) if ids[row] != ids[own]]
        terms.append(surprise(images[own], texts[own], [*texts[others], *negatives], 5))
        terms.append(surprise(texts[own], images[own], images[others], 5))
    texts.requires_grad_()
    loss = clip_loss(images, texts, negatives, image_ids=ids, scale=5)
    assert loss.item() == pytest.approx(sum(terms) / 8, rel=1e-5)
    loss.backward()
    assert texts.grad.isfinite().all()


def test_a_negative_competes_with_its_own_caption(rows):
    images, texts, negatives = rows
    owners = [3, 0, 3]
    terms = [surprise(images[o], texts[o], [n], 5) for o, n in zip(owners, negatives, strict=True)]
    loss = hard_negative_loss(images, texts, negatives, owners, scale=5)
    assert loss == pytest.approx(sum(terms) / 3, rel=1e-5)


def test_a_batch_may_have_no_negative(rows):
    images, texts, negatives = rows
    assert hard_negative_loss(images, texts, negatives[:0], []) == 0
    assert clip_loss(images, texts, negatives[:0]) == clip_loss(images, texts)


def test_autocast_does_not_round_the_cosines(rows):
    with torch.autocast("cpu", torch.bfloat16):
        inside = clip_loss(*rows), hard_negative_loss(*rows, [0, 1, 2])
    assert inside == (clip_loss(*rows), hard_negative_loss(*rows, [0, 1, 2]))


def test_rows_that_do_not_match_are_refused(rows):
    images, texts, negatives = rows
    with pytest.raises(ValueError, match="3 images for 4 captions"):
        clip_loss(images[:3], texts)
    with pytest.raises(ValueError, match="2 image ids for 4 captions"):
        clip_loss(images, texts, image_ids="ab")
    with pytest.raises(ValueError, match="1 owners for 3 negatives"):
        hard_negative_loss(images, texts, negatives, [0])
