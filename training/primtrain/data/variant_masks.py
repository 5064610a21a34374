"""Masks for the variants of the effect losses, which differ from those that a dataset stores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from primschema import MaskRates, draw_masks
from primschema.counters import item_keys, random_bits
from primschema.hashing import draw
from primschema.masks import Flags
from primtrain.data.batcher import Collated, Epoch
from primtrain.data.shuffling import epoch_bits
from primtrain.masking.batch_masks import BatchMasks, Hidden

GRADES = (0.25, 0.5, 0.75)
"""The shares of a text's high set that `replace` chooses among, as in SHINE (Cheng et al. 2024)."""


def graded_masks(batch: Collated, epoch: Epoch, rates: MaskRates) -> BatchMasks:
    """The usual masks, but each item's equivariant sample takes one of `GRADES` of its words."""
    by_grade = [
        draw_masks(
            batch["item_id"],
            batch["word_effects"],
            batch["visual_effects"],
            moment_clips=batch.get("moment_clips"),
            seed=epoch.seed,
            epoch=epoch.number,
            rates=replace(rates, word_equivariant=share),
        )
        for share in GRADES
    ]
    grades = epoch_bits(item_keys(batch["item_id"]), epoch.seed, "grade", epoch.number) % len(
        GRADES
    )
    chosen = grades.astype(np.intp), np.arange(len(grades))
    equivariant = np.stack([masks.words.equivariant for masks in by_grade])[chosen]
    u = np.stack([masks.u for masks in by_grade])[chosen]
    first = by_grade[0]
    words = replace(first.words, equivariant=equivariant)
    return BatchMasks.from_arrays(replace(first, words=words, u=u))


def official_masks(batch: Collated, epoch: Epoch) -> BatchMasks:
    """The masks of the code of Li et al. (2023), for videos. Each candidate has a fair coin."""
    keys = item_keys(batch["item_id"])

    def coins(count: int, *purpose: str) -> Flags:
        stream = draw(epoch.seed, "official", *purpose, epoch.number)
        return random_bits(keys, stream, count) < np.uint64(2**63)

    word_effects, real_words = _padded(batch["word_effects"])
    clip_effects, real_clips = _padded(batch["visual_effects"])
    inside = np.zeros_like(real_clips)
    for row, clips in zip(inside, batch["moment_clips"], strict=True):
        row[clips] = True
    lookalikes = _upper_half(clip_effects, real_clips & ~inside)

    words, visual = [], []
    for sample, candidates, always in (
        ("equivariant", word_effects > 0, inside),
        ("invariant", real_words & (word_effects == 0), np.zeros_like(inside)),
    ):
        of_words = coins(1, sample)
        words.append(of_words & candidates & coins(real_words.shape[1], sample, "words"))
        chosen = lookalikes & coins(real_clips.shape[1], sample, "visual")
        visual.append(~of_words & (always | chosen))
    u = _share(word_effects, words[0]) + _share(clip_effects, visual[0])
    return BatchMasks(
        Hidden(*map(torch.from_numpy, words)),
        Hidden(*map(torch.from_numpy, visual)),
        torch.from_numpy(u),
    )


def _padded(rows: Sequence[Sequence[float]]) -> tuple[NDArray[np.float32], Flags]:
    lengths = np.array([len(row) for row in rows])
    real = np.arange(lengths.max()) < lengths[:, None]
    effects = np.zeros(real.shape, np.float32)
    effects[real] = np.concatenate(rows)
    return effects, real


def _upper_half(effects: NDArray[np.float32], members: Flags) -> Flags:
    ranks = np.lexsort((-effects, ~members), axis=1).argsort(1)
    upper: Flags = ranks < np.round(members.sum(1, keepdims=True) / 2)
    return upper


def _share(effects: NDArray[np.float32], masked: Flags) -> NDArray[np.float32]:
    total, share = effects.sum(1), np.zeros(len(effects), np.float32)
    np.divide((effects * masked).sum(1), total, out=share, where=total > 0)
    return share
