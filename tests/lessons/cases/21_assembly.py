GOES_LIVE = False
MISTAKES = {
    "def guides_for": [
        ("in Path(file).parents", "== Path(file).parent", "any depth"),
        (
            "Path(guide).parent in Path(file).parents",
            'file.startswith(guide.removesuffix("AGENTS.md").rstrip("/"))',
            "whole folder",
        ),
        (", key=lambda guide: len(Path(guide).parts)", "", "Outermost"),
        (
            "Path(guide).parent in Path(file).parents",
            'guide.removesuffix("AGENTS.md") in file',
            "from the top",
        ),
    ],
}
