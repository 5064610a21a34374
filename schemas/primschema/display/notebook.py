"""What a notebook shows for a dataset, and for one of its items."""

from uuid import uuid4

from markupsafe import Markup

from primschema._shared.text import printable
from primschema.display.drawing import draw_item
from primschema.display.html import templates
from primschema.display.layers import summarise_layers
from primschema.reader import Dataset
from primschema.tables import Item


def summary_html(dataset: Dataset) -> str:
    """The dataset's sizes, models, layers, warnings and columns."""
    template = templates().get_template("summary.html")
    return template.render(dataset=dataset, layers=summarise_layers(dataset.manifest))


class ItemView:
    """One item, which a notebook draws with its picture, effects and masks.

    Attributes:
        item: The item's columns, by name.
        split: The split that holds it.
    """

    def __init__(
        self, dataset: Dataset, split: str, item: Item, thumbnails: list[Markup], searched: bool
    ) -> None:
        self.item = item
        self.split = split
        self._dataset = dataset
        self._drawing = draw_item(dataset, item)
        self._searched = searched
        self._thumbnails = thumbnails

    def __repr__(self) -> str:
        about = printable(f"{self.item['text']!r} {self._drawing.summary}".strip(), 300)
        return f"<Item of {self.item['media_id']!r} in {printable(self.split)}: {about}>"

    def _repr_html_(self) -> str:
        template = templates().get_template("item.html")
        return template.render(
            task=self._dataset.task,
            settings=self._dataset.manifest.settings,
            drawing=self._drawing,
            thumbnails=self._thumbnails,
            searched=self._searched,
            # All of a notebook's outputs share one document, and SVG refers to pictures by id.
            id=uuid4().hex,
        )
