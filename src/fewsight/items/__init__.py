"""What users bring: folders, tables, images, labels and class lists. No model code."""
