"""Studies: a grid of data sets, backbones, methods, shots and seeds, from one TOML file."""
