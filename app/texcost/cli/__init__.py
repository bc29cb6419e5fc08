"""The `texcost` command. Each command imports what it needs when it runs, so that help is instant."""

from texcost.cli.commands import main

__all__ = ["main"]
