"""Files to records, records to a memory-mapped cache, the cache to batches."""
