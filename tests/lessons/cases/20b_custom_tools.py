GOES_LIVE = False
MISTAKES = {
    "def preview": [
        ('.split("(")[0]', "", "options"),
        (" | ast.AsyncFunctionDef", "", "async"),
        ('.split("(")[0] == "tool"', '.startswith("tool")', "whole name"),
    ],
}
