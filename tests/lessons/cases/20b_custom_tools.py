GOES_LIVE = False
MISTAKES = {
    "def preview": [
        ('.split("(")[0]', "", "options"),
        (" | ast.AsyncFunctionDef", "", "async"),
        ('.split("(")[0] == "tool"', '.startswith("tool")', "whole name"),
        ("ast.parse(source).body", "ast.walk(ast.parse(source))", "top-level"),
        ("node.decorator_list", "node.decorator_list[:1]", "come first"),
    ],
}
