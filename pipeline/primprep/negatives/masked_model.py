"""Fill a slot with a masked language model, such as BERT."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from primprep.engine.backend import Backend, library_versions
from primprep.language.builtin.lexicon import Lexicon
from primprep.language.provenance import files_sha256, require_sha256
from primprep.negatives.edits import Edit, apply_edits
from primprep.negatives.sentence import Sentence
from primprep.negatives.slots import Filler, Slot
from primprep.parts.part import split_name
from primschema import PrimError
from primschema._shared.pretrained.hub import hub_file
from primschema.manifest import ModelRecord

DEFAULT_MODEL = "distilbert/distilbert-base-uncased"

_NEEDED = ("config.json", "model.safetensors", "tokenizer.json")
_OPTIONAL = ("tokenizer_config.json",)
# A word is plausible if it is among this many of the model's likeliest.
_LIKELIEST = 50


def find_filler(spec: str) -> Backend[Filler] | None:
    """Find or fetch the model that `filler=` names. The rules need none."""
    name, model = split_name(spec)
    if spec == "rules":
        return None
    if name != "mlm":
        raise PrimError(f"`filler={spec!r}` is neither rules nor mlm[:MODEL].")
    model = model or DEFAULT_MODEL
    folder = Path(model).expanduser()
    files = []
    for file in (*_NEEDED, *_OPTIONAL):
        is_local, optional = folder.is_dir(), file in _OPTIONAL
        path = (folder / file).absolute() if is_local else hub_file(model, file, optional=optional)
        if path and path.is_file():
            files.append(path)
        elif not optional:
            raise PrimError(f"{model} has no {file}. The filler is a model saved by transformers.")
    record = ModelRecord(
        name=f"mlm:{folder.resolve().name if folder.is_dir() else model}",
        weights_sha256=files_sha256(files),
        libraries=library_versions("torch", "transformers"),
    )
    return Backend(record, partial(MaskedModel, files, record), uses_gpu=True)


class MaskedModel:
    def __init__(self, files: list[Path], record: ModelRecord, device: str) -> None:
        from transformers import AutoModelForMaskedLM, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        require_sha256(files, record.weights_sha256, record.name)
        folder = files[0].parent
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(folder)
            model, loading = AutoModelForMaskedLM.from_pretrained(folder, output_loading_info=True)
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise PrimError(f"{record.name} is not a masked language model: {reason}") from None
        if loading["missing_keys"] or not self._tokenizer.mask_token:
            raise PrimError(f"{record.name} was not saved with the layers that predict a word.")
        self._model: Any = model.to(device).eval()
        self._lexicon = Lexicon()

    def fill(self, sentence: Sentence, slots: Sequence[Slot]) -> list[dict[str, float]]:
        import torch

        if not slots:
            return []
        mask = self._tokenizer.mask_token
        texts = [self._masked(sentence, slot, mask) for slot in slots]
        batch = self._tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        is_mask = batch["input_ids"] == self._tokenizer.mask_token_id
        if (is_mask.sum(1) != 1).any():  # The text has a mask of its own, or was cut short.
            return [{} for _ in slots]
        with torch.inference_mode():
            logits = self._model(**batch.to(self._model.device)).logits[is_mask]
        chances, ids = logits.softmax(-1).topk(min(_LIKELIEST, logits.shape[-1]))
        return [
            {
                form: chance
                for id_, chance in zip(its_ids, its_chances, strict=True)
                if chance and self._fits(form := self._tokenizer.decode(id_).strip(), slot)
            }
            for slot, its_ids, its_chances in zip(
                slots, ids.tolist(), chances.tolist(), strict=True
            )
        ]

    def _masked(self, sentence: Sentence, slot: Slot, mask: str) -> str:
        text, changes = apply_edits(sentence, [Edit(slot.first, slot.end, "x")])
        end = changes[-1].end
        return text[: end - 1] + mask + text[end:]

    def _fits(self, form: str, slot: Slot) -> bool:
        """Whether this is one of the slot's false words, in the slot's own inflection."""
        if slot.tag == "JJ" or not form.isalpha():
            return form in slot.false_words
        word = self._lexicon.word(form)
        tag = word.noun if slot.tag.startswith("NN") else word.verb
        is_inflected_alike = tag == {"VBP": "VB", "VBD": "VBN"}.get(slot.tag, slot.tag)
        return is_inflected_alike and self._lexicon.lemma(form, tag) in slot.false_words
