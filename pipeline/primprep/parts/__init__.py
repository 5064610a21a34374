"""Users' own filters, models, readers and stages."""
