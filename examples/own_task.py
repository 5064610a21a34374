"""A task of your own: tell from an image and its caption whether it holds several objects.

python examples/own_task.py SOURCE [FEATURE_MODEL]
"""

import sys

import pyarrow as pa
import pyarrow.compute as pc
from torch import nn
from torch.nn import functional as F

import primprep
import primschema
import primtrain

CROWDED = primschema.TaskFormat(
    "crowded", "One object or several", [pa.field("crowded", pa.int64())], whole_image_first=True
)


def label(record):
    return {"crowded": int(len(record["boxes"]) > 1)}


class Classifier(nn.Module):
    def __init__(self, config: primtrain.ModelConfig):
        super().__init__()
        self.words = nn.EmbeddingBag(config.vocabulary_size, config.width, padding_idx=0)
        self.image = nn.Linear(config.feature_dim, config.width)
        self.head = nn.Linear(config.width, 2)

    def forward(self, batch):
        whole_image = F.normalize(batch["features"][:, 0])
        return self.head((self.image(whole_image) + self.words(batch["tokens"])).relu())


class Crowded(primtrain.Task):
    format = CROWDED
    model = Classifier
    metric = "accuracy"

    def loss(self, model, batch):
        return F.cross_entropy(model(batch), batch["crowded"])

    def predict(self, model, batch):
        return {"crowded": model(batch).argmax(1)}

    def score(self, items, predictions):
        return {"accuracy": pc.equal(items["crowded"], predictions["crowded"])}


primprep.register_task(primprep.Task(CROWDED, label))
primtrain.register_task(Crowded)

source, regions = [*sys.argv[1:], "timm:resnet18"][:2]
dataset = primprep.build_dataset("crowded", source=source, regions=regions)
run = primtrain.train(dataset, out="runs/crowded", epochs=10, learning_rate=0.01, overwrite=True)
print(run.metrics["test"]["accuracy"])
