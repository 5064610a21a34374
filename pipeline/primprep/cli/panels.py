"""The headings under which --help lists the flags."""

_PANELS = {
    "Input": "task source columns layer negatives images videos closure year skip_missing "
    "stretched_images shared_images accept_changed drop_budget",
    "Output": "to out name image_size layers profile dry_run shard_size seed examples "
    "val_compositions",
    "Words": "parser tagger",
    "Held-out pairs": "holdout synonyms image_lists cautious removed_images val_compositions "
    "min_test_images min_train_images max_removed",
    "Episodes": "shots episodes",
    "Features": "regions region_weights boxes max_detections clip_seconds features features_model",
    "Negatives": "filler per_kind evaluation_size",
    "Effects": "scorer region_similarity visual_effects alpha beta gamma",
    "Masks": "mask_epochs word_high visual_high word_equivariant visual_equivariant "
    "word_invariant visual_invariant strict",
    "Your own parts": "reader filter stages keep_columns",
    "Where the work runs": "workers scheduler device precision cache",
}

PANELS = {heading: names.split() for heading, names in _PANELS.items()}
