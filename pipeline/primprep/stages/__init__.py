"""The cached stages. Each file defines a stage and runs it; recipes put them in order."""
