"""The steps of a build, a file each. Recipes put them in order."""
