"""The cached stages, a file each. Recipes put them in order."""
