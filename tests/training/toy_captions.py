"""A dataset for tuning CLIP: plain colours, their embeddings by a given model, and negatives."""

import io
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from primschema import Dataset
from primschema.layers.writer import LayerSample, write_negatives, write_samples
from primschema.manifest import MANIFEST_NAME, LayerRecord, ModelRecord, media_table_name
from primschema.tables import MEDIA, NEGATIVES
from primschema.writer import seal
from primtrain.clip.model import Clip
from training.toy import image, write_dataset

COLOURS = ("red", "green", "blue", "white")
NO_PAIR, NO_NEGATIVE = "Nothing but {}", "The picture is {}"
COPIES = {"train": 6, "val": 2, "test": 3}


def noun(media_id):
    """Training never has the words of val and test."""
    return "ball" if media_id.startswith("train") else "kite"


def picture(media_id):
    _, colour, copy = media_id.split("-")
    drawn = Image.new("RGB", (32, 32), colour)
    drawn.paste("black", (0, 0, int(copy) + 1, 4))
    return drawn


def _texts(media_id):
    colour = media_id.split("-")[1]
    texts = [f"A {colour} {noun(media_id)}", NO_PAIR.format(colour), NO_NEGATIVE.format(colour)]
    return [{"text_id": str(number), "text": text} for number, text in enumerate(texts)]


def _negatives(media_id, balanced):
    split, colour, copy = media_id.split("-")
    others = [other for other in COLOURS if other != colour]
    for text in _texts(media_id):
        negatives = [
            {
                "text": text["text"].replace(colour, other),
                "kind": "replace_attribute",
                "changes": [],
                "evaluation": balanced and split != "train" and other == others[int(copy)],
                "novelty": "novel" if colour == "red" and split != "train" else "seen",
            }
            for other in others
            if text["text"] != NO_NEGATIVE.format(colour)
        ]
        yield {"media_id": media_id, **text, "negatives": negatives}


def _sample(media_id, row):
    sample = image(media_id, _texts(media_id)[0]["text"], (1, 2), features=row[None].numpy())
    sample.items[0]["text_id"] = "0"
    return sample


def _png(media_id):
    data = io.BytesIO()
    picture(media_id).save(data, "PNG")
    return {"png": data.getvalue()}


def write_captioned(root, model, layers=("negatives", "images"), balanced=True):
    clip = Clip.load(model)
    ids = {
        split: [f"{split}-{colour}-{copy}" for colour, copy in product(COLOURS, range(copies))]
        for split, copies in COPIES.items()
    }
    samples = {
        s: list(map(_sample, own, clip.embed_images(map(picture, own)))) for s, own in ids.items()
    }
    dataset = Dataset(write_dataset(root, **samples))
    manifest, parts = dataset.manifest, {name: {} for name in layers}
    files = dict(manifest.files)
    (root / "media").mkdir()
    for split, own in ids.items():
        media = [{"media_id": each, "texts": _texts(each)} for each in own]
        pq.write_table(pa.Table.from_pylist(media, MEDIA), root / media_table_name(split))
        files[media_table_name(split)] = seal(root / media_table_name(split))
        for name in layers:
            if name == "images":
                keys = dataset.items(split)["sample_key"].to_pylist()
                rows = [LayerSample(k, m, _png(m), None) for k, m in zip(keys, own, strict=True)]
                part, written = write_samples(root, name, split, 0, rows)
            else:
                rows = [row for each in own for row in _negatives(each, balanced)]
                texts = pa.Table.from_pylist(rows, NEGATIVES)
                part, written = write_negatives(root, name, split, 0, texts)
            parts[name][split] = [part]
            files |= written
    records = {
        name: LayerRecord(kind=name, shards_digest=manifest.shards_digest, splits=splits)
        for name, splits in parts.items()
    }
    maker = ModelRecord(
        name="clip:toy", weights_sha256=clip.files.weights.sha256, options=clip.files.options
    )
    changes = {"layers": records, "files": files, "models": {"regions": maker}}
    (root / MANIFEST_NAME).write_text(manifest.model_copy(update=changes).to_json())
    return root
