"""What every build shares: its steps, its engine, its result and its dry run."""
