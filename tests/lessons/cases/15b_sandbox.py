GOES_LIVE = False
MISTAKES = {
    "def mounts": [
        ("*opened, *covered", "*covered, *opened", "Later mounts"),
        ('["--ro-bind", "/", "/", ', "[", "system's programs"),
        ("(root / name).resolve()", "root / name", "leads outside"),
        ("(root / name).resolve()", "Path(os.path.abspath(root / name))", "is a link"),
        ('"/dev/null", real(name)', '"/dev/null", str(root / name)', "hidden files too"),
    ],
}
