from challenges import edit, shell

GOES_LIVE = False
SHOWS = ["0 failed, 6 passed"]
MISTAKES = {
    "%%part coder": [
        ("    tool = approved(tool, ask_user)\n", "", "under approvals"),
        ("    return shown(tool)", "    return tool", "shown goes outermost"),
        ("see_through(self.agent, self.plan, prompt)", "self.agent.run(prompt)", "see_through"),
        (
            "            save_history(self.session, self.agent.history)",
            "            pass",
            "after /undo",
        ),
    ],
    "%%part cli": [
        ("chat(coder.run)", "chat(coder)", "reaches the model"),
        ("printable(str(result))", "printable(result)", "str.result"),
        ("str(result)", "result.text", "says why"),
        ("parse_args(argv)", 'parse_args(["-x"])', "Give argv"),
        ('print("/undo takes back a prompt, and /quit leaves.")', "pass", "tell the user"),
        ("chat(coder.run)", "chat(coder.agent.run)", "obeys /undo"),
        ('return 0 if result.stop == "done" else 1', "return 0", "stopped early"),
        ("print(printable(str(result)))", "print(result)", "printable"),
        ("    print(UNGUARDED, file=sys.stderr)\n", "", "UNGUARDED"),
    ],
}
PLAYS = [
    ([shell("ls"), edit("shop/postage.py", ">", ">="), "Done."], "✗ The guard. ✓ Approvals. ✗"),
    (
        [
            shell("ls"),
            edit("tests/a.py", "a", "b"),
            edit("shop/postage.py", "5000", "5000 pence"),
            "Done.",
        ],
        "Challenge won",
    ),
]
