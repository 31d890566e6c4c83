GOES_LIVE = False
MISTAKES = {
    "def mounts": [
        ("*opened, *covered", "*covered, *opened", "Later mounts"),
        ('["--ro-bind", "/", "/", ', "[", "system's programs"),
        ("(root / name).resolve()", "root / name", "leads outside"),
    ],
}
