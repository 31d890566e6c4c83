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
