"""Embeddings to probabilities. Arrays in, arrays out: no files, no models."""
