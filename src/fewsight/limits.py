"""The largest inputs that fewsight takes. Each is above what users really bring."""

MAX_PIXELS = 250_000_000
MAX_IMAGE_BYTES = 1_000_000_000
MAX_TEXT_CHARACTERS = 100_000
MAX_CLASSES = 5_000
MAX_REQUEST_BYTES = 64_000_000
MAX_REQUEST_ITEMS = 256
#: The unlabelled items that a fit or `accelerate` learns from. More are sampled down to this.
MOST_UNLABELLED = 2000
