"""Finding, downloading and loading published models. Libraries are imported only at need."""
