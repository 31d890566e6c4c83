"""Play the model in a lesson's widget, with no browser."""


def play(widget, replies):
    """Give each reply, a call as (name, arguments) or words. Print the last request and ending."""
    widget._again()
    game = widget._game
    for reply in replies:
        assert game.settled.wait(60) and game.waiting, game.outcome
        if isinstance(reply, str):
            game.reply([], reply)
        else:
            game.reply([{"type": "tool_use", "name": reply[0], "input": reply[1]}])
    assert game.settled.wait(60)
    print(game.request["messages"], game.outcome)


def shell(command, **more):
    return "shell", {"command": command, **more}


def read(path):
    return "read_file", {"path": path}


def edit(path, old, new):
    return "edit", {"path": path, "old_string": old, "new_string": new}
