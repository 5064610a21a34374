import numpy as np
import pyarrow as pa

from primtrain.evaluation import retrieval


def test_recall_is_that_of_a_full_sort(monkeypatch):
    monkeypatch.setattr(retrieval, "_SIMILARITIES_AT_ONCE", 100)
    random = np.random.default_rng(0)
    images, owners = random.normal(size=(20, 4)), random.permutation(60) % 20
    texts = images[owners] + random.normal(size=(60, 4))
    captions = pa.table({"item_id": list(map(str, range(60))), "media_id": owners.astype(str)})
    scores = retrieval.retrieval_scores(captions, texts, images[owners])
    for k in (1, 5, 10):
        found = (np.argsort(-texts @ images.T)[:, :k] == owners[:, None]).any(1)
        assert scores[f"text_to_image_R@{k}"].to_pylist() == list(100.0 * found)
        found = (owners[np.argsort(-images @ texts.T)[:, :k]] == np.arange(20)[:, None]).any(1)
        assert np.nanmean(scores[f"image_to_text_R@{k}"]) == (100.0 * found).mean()


def test_a_model_that_cannot_tell_anything_apart_retrieves_nothing():
    captions = pa.table({"item_id": list("abcdef"), "media_id": list("uvwxyz")})
    scores = retrieval.retrieval_scores(captions, np.ones((6, 2)), np.ones((6, 2)))
    assert not any(
        scores["text_to_image_R@5"].to_pylist() + scores["image_to_text_R@5"].to_pylist()
    )
