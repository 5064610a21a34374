"""The recipe of a benchmark of choices: images, each with true captions and their false ones."""

from dataclasses import replace
from typing import Any

from primprep.recipes.images.labelled import LabelledRecipe
from primprep.sources.corpus import FalseTexts, Media, Text
from primprep.sources.files.media import CAPTIONED_IMAGES
from primschema.choices import choice_columns
from primschema.hashing import item_id


class ChoiceRecipe(LabelledRecipe):
    image_kind = CAPTIONED_IMAGES._replace(
        alternative="give their CLIP embeddings with `features=` and `features_model=`"
    )

    @property
    def opens_images(self) -> bool:
        return super().opens_images or not self.store

    def _split(self, media: list[Media]) -> dict[str, list[Media]]:
        """The source's own splits, whole. None is set aside, and `audit` finds any overlap."""
        self.require_items(media)
        roles = self.corpus.roles
        splits: dict[str, list[Media]] = {name: [] for name in roles.values()}
        for record in media:
            for name, members in splits.items():
                if texts := [text for text in record.texts if roles[str(text.split)] == name]:
                    members.append(replace(record, texts=texts))
        return {name: members for name, members in splits.items() if members}

    def _label(self, media: Media, text: Text) -> dict[str, Any]:
        assert isinstance(text.label, FalseTexts)
        columns = choice_columns(item_id(media.id, text.id), text.text, text.label.negatives)
        return columns | {"kind": text.label.kind}
