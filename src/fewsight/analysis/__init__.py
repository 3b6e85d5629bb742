"""Measuring and showing: metrics, plots and reports."""
