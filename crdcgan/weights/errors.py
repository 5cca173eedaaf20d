class ModelError(ValueError):
    """A model cannot be found, or one of its files is not what it should be."""
