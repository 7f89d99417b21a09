"""The transforms, handlers and runs that the configs name."""
