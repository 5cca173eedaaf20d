"""Training and evaluation. Needs the `train` extra."""
