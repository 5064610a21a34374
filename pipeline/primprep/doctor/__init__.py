"""`primprep doctor`: what this installation can run, and how to get the rest."""
