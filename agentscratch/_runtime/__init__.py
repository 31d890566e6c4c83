"""Threads, cancellation, argument checks and files: what any part may need as it runs."""
