"""Recursion, a running ceiling, and a random value drawn even when it is not needed."""


def with_retries(function, *, attempts=5, base=1.0, cap=30.0, sleep, random):
    try:
        return function()
    except (ConnectionError, TimeoutError) as error:
        failure = error
    except Exception as error:
        if vars(error).get("status") not in (408, 429, *range(500, 1000)):
            raise
        failure = error
    jittered, asked = random() * min(base, cap), vars(failure).get("retry_after")
    if attempts <= 1 or (asked or 0) > cap:
        raise failure
    sleep(jittered if asked is None else asked)
    rest = dict(attempts=attempts - 1, base=base * 2, cap=cap, sleep=sleep, random=random)
    return with_retries(function, **rest)


WAIT = "min(cap, base * 2**attempt) * random()"
MISTAKES = {
    "retries everything": ({"not transient(error) or ": ""}, "any other exception at once"),
    "any OSError": ({"ConnectionError | TimeoutError": "OSError"}, "any other exception at once"),
    "misses 529": ({"status >= 500": "status in (500, 502, 503)"}, "500 and above"),
    "linear": ({"2**attempt": "(attempt + 1)"}, "doubles from base"),
    "no jitter": ({" * random()": ""}, "fresh random()"),
    "cap after jitter": ({WAIT: "min(cap, base * 2**attempt * random())"}, "up to cap"),
    "returns None": ({" or attempt == attempts - 1": ""}, "raise the latest exception"),
    "zero is falsy": ({"if wait is None": "if not wait"}, "even 0"),
    "waits any time": ({"wait > cap": "False"}, "more than cap"),
}
