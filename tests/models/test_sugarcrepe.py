"""Published CLIP on a part of SugarCrepe, beside a plain open_clip script."""

import json
from collections import defaultdict
from statistics import fmean

import pytest

import primprep
import primtrain
from plain_clip import plain_cosines

pytestmark = pytest.mark.models


def test_it_agrees_with_a_plain_script(shared, published, scheduler, tmp_path):
    published("clip")
    source, where = (
        shared / "data/sugarcrepe",
        {"cache": tmp_path / "cache", "scheduler": scheduler},
    )
    dataset = primprep.build_choices(source=source, out=tmp_path / "set", **where)
    ours = primtrain.zero_shot(dataset, out=tmp_path / "run").metrics["test"]

    rows_of_image = defaultdict(list)
    for file in source.glob("*.json"):
        for row in json.loads(file.read_text()).values():
            rows_of_image[row["filename"]].append(row | {"kind": file.stem})
    cosines, right = plain_cosines("ViT-B-32-quickgelu", "openai"), defaultdict(list)
    for image, rows in rows_of_image.items():
        texts = list({row[key] for row in rows for key in ("caption", "negative_caption")})
        score = dict(zip(texts, cosines(source / "val2017" / image, texts), strict=True))
        for row in rows:
            for name in ("accuracy", f"accuracy/{row['kind']}"):
                right[name].append(score[row["caption"]] > score[row["negative_caption"]])

    assert ours["items"] == len(right["accuracy"])
    plain = {name: fmean(each) for name, each in right.items()}
    assert {name: ours[name] for name in plain} == pytest.approx(plain, abs=1e-9)
