GOES_LIVE = False
MISTAKES = {
    "def no_secrets": [
        ("before_tool", "after_tool", "never be written"),
        ("; exit 1; fi", "; fi", "never be written"),
        ("if grep", "if ! grep", "harmless"),
        ("if grep", "if echo $AGENTSCRATCH_HOOK_INPUT | grep", "long content"),
        (' tools=["save"],', "", "other tools"),
        ("'PRIVATE KEY'", "KEY", "harmless"),
    ],
}
