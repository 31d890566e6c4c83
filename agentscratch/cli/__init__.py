"""The `agentscratch` command: one module for each subcommand."""
