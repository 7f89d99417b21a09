"""The thin transforms and handlers that the configs name."""
