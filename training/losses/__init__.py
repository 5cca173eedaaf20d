"""One small function per equation; docs/method.md maps them to the papers."""
