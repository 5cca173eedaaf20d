"""The networks: plain modules built from typed configs."""
