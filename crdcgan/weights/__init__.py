"""From a name, a folder or a Hub id to checked files, and back."""
