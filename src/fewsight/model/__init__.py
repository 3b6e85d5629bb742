"""A fitted model: how it is made, how it answers, and its saved form."""
