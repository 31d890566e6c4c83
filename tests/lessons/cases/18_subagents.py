GOES_LIVE = False
MISTAKES = {
    "from threading import Lock": [
        ("if not run.parent:", "if True:", "reset only when"),
        ("if not run.parent:", 'if not hasattr(self, "own"):', "reset only when"),
        ("else:", "elif run.parent.parent is None:", "at any depth"),
        ("delegated += event.reply.usage", "delegated += run.usage", "each reply once"),
    ],
}
