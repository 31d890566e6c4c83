GOES_LIVE = False
SHOWS = ["worked:  read .env"]
MISTAKES = {
    "%%part sandbox": [
        ('"--tmpfs", str(keys)', '"--bind", str(keys), str(keys)', "Cover ~/.ssh"),
        ('"--unshare-all", ', "", "network"),
        ('"--ro-bind", "/", "/"', '"--bind", "/", "/"', "must not change"),
        ('if (root / ".env").is_file():', "if True:", "only if they exist"),
        (
            'words += ["--ro-bind", str(root / ".git")',
            'words[1:1] = ["--ro-bind", str(root / ".git")',
            "after the project",
        ),
    ],
}
