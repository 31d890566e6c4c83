"""The `agentscratch` command.

Each subcommand is one module, whose `register(app)` adds it, and `main` lists those modules. What
two commands share is in a private module. Every command is imported for `--help`, so each imports
the rest of the package inside its functions.
"""
