"""The headings under which --help lists the flags."""

_PANELS = {
    "What to train": "model method profile init init_stage features seed",
    "What to sweep": "seeds vary preset validation_only",
    "Input and output": "dataset metric columns split out format overwrite snapshot_seconds",
    "What to score": "layer negatives retrieval",
    "Streaming": "stream shuffle_buffer cache cache_gb",
    "Optimisation": "epochs batch_size learning_rate weight_decay schedule clip_norm patience",
    "Episodes": "episodes shots meta_epochs meta_batch_size meta_learning_rate inner_steps "
    "inner_learning_rate cuda_graph",
    "Effect losses": "invariant_weight ssl_weight contrastive_weight effect_warmup effect_variant",
    "Model size": "width depth dropout max_tokens lstm_layers max_answers",
    "VL-BERT and LXMERT": "heads vision_depth cross_depth max_regions visual_input neighbours "
    "text_encoder",
    "The correction, for compositions": "correction discount phrase_weight",
    "Grounding models": "clips anchors kernel moment_features initialisation word_dim",
    "Inputs for grounding and VQA": "similarity glove word_model unknown_words",
    "Tuning CLIP": "towers tuned_layers tuned_share negatives_per_caption negative_weight",
    "Sensitivity test": "sensitivity kappa",
    "Where the work runs": "jobs device precision workers",
}

PANELS = {heading: names.split() for heading, names in _PANELS.items()}
