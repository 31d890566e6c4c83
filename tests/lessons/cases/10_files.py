GOES_LIVE = False

MISTAKES = {
    "def multi_edit": [
        (
            "content = replaced(content, old, new, hint=may_quote(workspace, real))",
            "edit(workspace, path, old, new)",
            "save none of them",
        ),
        ("replaced(content, old, new, hint=", "replaced(content, old, new, True, hint=", "twice"),
        ("text.encode(content)", "content.encode()", "Keep the encoding"),
        ("load(workspace, path)", "workspace.locate(path).read_bytes()", "changed since"),
        (
            "save(workspace, [Change(real, before, text.encode(content))])",
            "real.write_bytes(text.encode(content))",
            "Write with `save`",
        ),
        (
            "content = replaced(content, old, new, hint=may_quote(workspace, real))",
            "content = replaced(content, old, new) if old in content else content",
            "matches nothing",
        ),
    ],
}
