"""Training by gradient: augmentation, the linear probe, and LoRA."""
