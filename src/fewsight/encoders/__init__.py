"""Items to embeddings: backbones, tokenizers, runtimes and the cache."""
