"""Long runs: streaming answers into files, and carrying on after an interruption."""
