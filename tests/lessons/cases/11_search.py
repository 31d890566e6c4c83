GOES_LIVE = False

MISTAKES = {
    "def find_definition": [
        (r"{re.escape(name)}\b", "{re.escape(name)}", "whole name"),
        ("{re.escape(name)}", "{name}", "plain text"),
        (', glob="*.py"', "", "only Python files"),
        (r"^\s*(async", "(async", "no comments"),
        (r"^\s*(async", "^(async", "Find methods"),
        (r"^\s*(async\s+def|def|class)\s+", r"^[^#]*\b", "or calls"),
    ],
}
