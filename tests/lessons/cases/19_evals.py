GOES_LIVE = False
SHOWS = ["idle: 0 of 5", "lesson 4: 3 of 5", "yours: 5 of 5"]
MISTAKES = {
    "%%part evals": [
        ("except anthropic.APIError:", "except Exception:", "own fault"),
        ("output.strip() == task.expected", "task.expected in output", "whole output"),
        ("            return None", "            return False", "no score"),
        ("1.96 * ", "", "allows"),
    ],
}
