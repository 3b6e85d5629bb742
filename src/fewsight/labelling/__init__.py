"""Labelling items by hand, with a model that learns along the way."""
