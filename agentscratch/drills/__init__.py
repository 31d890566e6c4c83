"""The checks of each drill. Its task, hints and solution are read from its notebook."""
