"""Which stages run, and in which order. base/recipe.py has the steps that every build takes."""
