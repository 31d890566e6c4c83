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
        ("chat(coder.run)", "chat(coder.agent.run)", "obeys /undo"),
        ('return 0 if result.stop == "done" else 1', "return 0", "stopped early"),
        ("print(printable(str(result)))", "print(result)", "printable"),
        ("    print(UNGUARDED, file=sys.stderr)\n", "", "UNGUARDED"),
    ],
}
