GOES_LIVE = False
MISTAKES = {
    "def see_through": [
        ('result.stop != "done" or ', "", "Respect a limit"),
        ('in ("pending", "in_progress")', '!= "completed"', "cancelled task"),
        ('in ("pending", "in_progress")', '== "pending"', "still open"),
        ("range(reminders)", "range(2)", "Give up after"),
        ("        result = agent.run(f", "        agent.run(f", "last result"),
        (r"\n{plan.text()}", "", "with the checklist"),
        ('result.stop != "done" or ', '(_ == 0 and result.stop != "done") or ', "a limit too"),
    ],
}
