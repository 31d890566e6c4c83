GOES_LIVE = False
SHOWS = ["no answer: max_steps", r"Yours counts \d{3} .*\n.* counts \d{5}"]
MISTAKES = {
    "%%part subagents": [
        ("Agent(model, tools,", "Agent(parent.model, tools,", "not the parent's"),
        (": {result.stop}", "", "mention 'max_steps'"),
        ("parent.budget - parent.spent", "parent.budget", "has left|meets its budget"),
        ('result.stop != "done"', "False", "without being done"),
        ("parent.spent += child.spent", "pass", "Add what"),
        ("Agent(model, tools,", "Agent(model, parent.tools,", "no others"),
    ],
}
