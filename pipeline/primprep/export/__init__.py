"""Write a dataset in the layout that another trainer reads."""
