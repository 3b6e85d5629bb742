"""Argument parsing and printing. Commands import what they need late, so `--help` is instant."""
