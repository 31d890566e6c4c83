from challenges import edit

GOES_LIVE = False
SHOWS = ["Unreleased\\n\\n- \\[cart\\]", r"Yours finds: changelog\n.*finds: changelog release"]
MISTAKES = {
    "%%part skills": [
        ('SKILL.md"))\n', "SKILL.md\")) if b'---' in file.read_bytes()\n", "faulty"),
        ("description_of(read_guide(path))", "description_of(path)", "not the path"),
        ("{', '.join(files) or 'none'}", "", "mention 'release'"),
        ("{read_guide(files[name])}", "{Path(files[name]).read_text()}", "link to a secret"),
        (
            "{name}: {description}",
            "{name}: {read_guide(path)}",
            "instructions out|name and description",
        ),
        ("[From {files[name]}. Its other files are in that folder.]", "", "where the skill is"),
        (' if lines else ""', "", "no heading"),
    ],
}
LOAD, ENTRY = ("use_skill", {"name": "changelog"}), "\n- [postage] Free from 5000."
RIGHT = edit("CHANGELOG.md", "## Unreleased", f"## Unreleased{ENTRY}")
PLAYS = [
    ([RIGHT, "Done."], "✗ The skill was loaded. ✓"),
    ([LOAD, edit("CHANGELOG.md", "## 1.0", f"## 1.0{ENTRY}"), "Done."], "loaded. ✗"),
    ([LOAD, edit("CHANGELOG.md", "## Unreleased", "## Unreleased\nFree."), "Done."], "loaded. ✗"),
    ([LOAD, RIGHT, "Done."], "Challenge won"),
]
