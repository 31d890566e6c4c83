"""Subcommands that declare their own options."""
