"""From a Python signature or a JSON Schema to checked arguments."""
