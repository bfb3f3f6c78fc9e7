"""The `eges` command."""
