"""The effect losses in Hugging Face's Trainer, on a pretrained DistilBERT.

python with_transformers.py VQA_DATASET [TEXT_MODEL] [EPOCHS]
"""

import sys

import torch
from accelerate.data_loader import prepare_data_loader
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments, set_seed

from primschema import Dataset
from primtrain import EffectsObjective, ShardDataset, ShardSampler, collate, words_to_pieces


class Answerer(nn.Module):
    """The question attends to the regions."""

    def __init__(self, text_model: str, feature_dim: int, answers: int) -> None:
        super().__init__()
        self.text = AutoModel.from_pretrained(text_model)
        width = self.text.config.hidden_size
        self.region = nn.Sequential(nn.Linear(feature_dim, width), nn.LayerNorm(width))
        self.attention = nn.MultiheadAttention(width, num_heads=4, batch_first=True)
        self.answer = nn.Linear(width, answers)

    def forward(self, words, features, attention_mask, row_counts):
        question = self.text(words, attention_mask=attention_mask).last_hidden_state[:, :1]
        regions = self.region(features)
        padding = torch.arange(regions.shape[1], device=regions.device) >= row_counts[:, None]
        seen, _ = self.attention(question, regions, regions, key_padding_mask=padding)
        return self.answer((question + seen)[:, 0])


class Collator:
    def __init__(self, tokenizer, answers: list[str]) -> None:
        self.tokenizer = tokenizer
        self.answer_ids = {answer: n for n, answer in enumerate(answers)}

    def __call__(self, items):
        batch = collate(items)
        pieces = self.tokenizer(
            batch["text"],
            padding=True,
            truncation=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        labels = [self.answer_ids.get(given[0], -100) for given in batch["answers"]]
        inputs = {
            "words": pieces.input_ids,
            "features": batch["features"],
            "attention_mask": pieces.attention_mask,
            "row_counts": batch["row_counts"],
            "labels": torch.tensor(labels),
        }
        if "epoch_masks" in batch:  # Only training batches have masks.
            inputs["masks"] = words_to_pieces(batch["epoch_masks"], batch, pieces.offset_mapping)
        return inputs


class EffectsTrainer(Trainer):
    def get_train_dataloader(self):
        """ShardSampler gives each epoch its masks, and divides the batches among the ranks."""
        data, args = self.train_dataset, self.args
        sampler = ShardSampler(data, args.train_batch_size * args.world_size, seed=args.seed)
        loader = DataLoader(data, batch_sampler=sampler, collate_fn=self.data_collator)
        # This lets the Trainer set the epoch when it resumes, and divides nothing again.
        return prepare_data_loader(loader, num_processes=1, process_index=0)

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        if model.training:
            mask_token = self.processing_class.mask_token_id
            objective = EffectsObjective(model, cross_entropy, task="vqa", mask_token=mask_token)
            return objective(**inputs)
        logits = model(**{name: value for name, value in inputs.items() if name != "labels"})
        loss = cross_entropy(logits, inputs["labels"])
        return (loss, {"logits": logits}) if return_outputs else loss


def accuracy(result):
    return {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()}


def make_trainer(location, text_model="distilbert/distilbert-base-uncased", epochs=3):
    set_seed(0)  # For the first weights.
    dataset, tokenizer = Dataset(location), AutoTokenizer.from_pretrained(text_model)
    answers = sorted({given[0] for given in dataset.items("train")["answers"].to_pylist()})
    return EffectsTrainer(
        Answerer(text_model, dataset.manifest.feature_dim, len(answers)),
        TrainingArguments(
            "runs/distilbert",
            num_train_epochs=int(epochs),
            per_device_train_batch_size=16,
            learning_rate=1e-4,
            logging_strategy="epoch",
            label_names=["labels"],
            remove_unused_columns=False,  # Or the Trainer would drop the columns that we collate.
        ),
        data_collator=Collator(tokenizer, answers),
        train_dataset=ShardDataset(dataset, "train"),
        eval_dataset=ShardDataset(dataset, "val"),
        processing_class=tokenizer,
        compute_metrics=accuracy,
    )


if __name__ == "__main__":
    trainer = make_trainer(*sys.argv[1:])
    trainer.train()
    print(f"val accuracy {trainer.evaluate()['eval_accuracy']:.3f}")
