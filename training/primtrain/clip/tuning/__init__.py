"""Fine-tune a CLIP-like model on a dataset's captions. Start reading at `experiment.py`."""
