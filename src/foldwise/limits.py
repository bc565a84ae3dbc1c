"""The largest inputs that foldwise takes. Past them it refuses before it allocates."""

MAX_COLUMNS = 50_000
MAX_FIELD_BYTES = 1_000_000
MAX_LEVELS = 200_000
MAX_TERMS = 500_000
MAX_CLASSES = 100
MAX_DEGREE = 20
MAX_FOLDS = 5_000
MAX_REPEATS = 100
MAX_CANDIDATES = 5_000
