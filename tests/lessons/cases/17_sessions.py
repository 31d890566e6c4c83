GOES_LIVE = False
MISTAKES = {
    "def fates": [
        ('= "not run"', '= "unknown"', "never began"),
        ('text.split("\\n")[:-1]', "text.splitlines()[:-1]", "cut off"),
        ('text.split("\\n")[:-1]', '[x for x in text.split("\\n") if x.endswith("}")]', "damage"),
    ],
}
