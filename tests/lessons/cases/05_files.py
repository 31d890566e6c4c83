GOES_LIVE = False
SHOWS = ["occurs 2 times(?s:.*)0 failed, 2 passed", r"The nearest lines"]
MISTAKES = {
    "%%part files": [
        ("start={first + PAGE}", "start={PAGE + 1}", "next start"),
        ("first + PAGE <= len", "first + PAGE < len", "one line is left"),
        ('if "\\r\\n" in text:', "if True:", "only in a file"),
        ("save(locate(path), text", "save(Path(path), text", "where a link leads"),
        ("text_in(path).splitlines()", 'text_in(path).split("\\n")', "splitlines"),
        ("occurs {count} times, so nothing was changed. {advice}", "is wrong.", "which it was"),
        ("real.is_relative_to(Path.cwd())", "str(real).startswith(str(Path.cwd()))", "shop2"),
        ("Path(path).resolve()", "Path(os.path.abspath(path))", "follow links"),
        (") != 1:", ") == 0:", "occurs twice"),
        ('new_string.replace("\\n", "\\r\\n")', "new_string", "new text too"),
        (
            "save(locate(path), text.replace(old_string, new_string))",
            'locate(path).write_text(text.replace(old_string, new_string), newline="")',
            "use save",
        ),
        ("start={first + PAGE}", "more", "next start"),
    ],
}
