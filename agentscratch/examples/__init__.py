"""Programs to read and copy. They are not public API."""
