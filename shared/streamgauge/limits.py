"""How large a stream may be. Input past a limit is refused with a message that names it."""

MAX_FEATURES = 10_000
MAX_CLASSES = 256
MAX_CATEGORIES = 100_000  # of one feature
MAX_TEXT = 1_000  # characters in a name, label or category
MAX_ID = 256  # bytes in an event's id, or in a segment's name
MAX_MODELS = 100  # on one stream
MAX_BLOCK_VALUES = 1 << 25  # rows times features
MAX_BLOCK_PREDICTIONS = 10_000_000  # rows times models
