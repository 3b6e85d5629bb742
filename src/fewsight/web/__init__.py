"""The labelling page and the HTTP API. They need the `web` extra."""
