"""The checks of the drill `safe-calculator`."""

import math

from agentscratch.grader import Trial


def _gives(t: Trial, expression: str, expected: float) -> None:
    answer = t.call(t.code.calculator, expression)
    t.require(isinstance(answer, str), "Return a string.", expected="a str", actual=answer)
    try:
        close = math.isclose(float(answer), expected, rel_tol=1e-9, abs_tol=1e-9)
    except ValueError:
        close = False
    t.require(close, expected=repr(str(expected)), actual=answer)


def _refuses(t: Trial, *expressions: str) -> None:
    for expression in expressions:
        t.raises(Exception, t.code.calculator, expression)


# First, what must work.


def case_operators(t: Trial) -> None:
    "Work out + - * / and ** on whole and decimal numbers."
    a, b = t.rng.randint(11, 999), t.rng.randint(2, 9)
    _gives(t, f"{a} + {b}", a + b)
    _gives(t, f"{b}-{a}", b - a)
    _gives(t, f"{a}.5 * {b}", (a + 0.5) * b)
    _gives(t, f"{2 * a + 1} / 2", a + 0.5)
    _gives(t, f"{b} ** 3", b**3)
    _gives(t, f"{b}e3", b * 1000)


def case_precedence(t: Trial) -> None:
    "Brackets and precedence work as in Python."
    a, b, c = t.rng.sample(range(2, 60), 3)
    _gives(t, f"{a} + {b} * {c}", a + b * c)
    _gives(t, f"(({a} + {b}) * {c})", (a + b) * c)
    _gives(t, f"{a} - {b} - {c}", a - b - c)
    _gives(t, f"{a} ** 2 ** 3", a**8)


def case_unary_minus(t: Trial) -> None:
    "Unary minus works on any value, and binds less tightly than a power."
    a, b = t.rng.sample(range(2, 60), 2)
    _gives(t, f"{a} * -({b} + 1)", a * -(b + 1))
    _gives(t, f"-{a} ** 2", -(a**2))
    _gives(t, f"(-{a}) ** 3", -(a**3))
    _gives(t, f"{b} ** -2", b**-2)


def case_large_but_fine(t: Trial) -> None:
    "Values below 1e100 must be computed, and so must powers of zero."
    power = t.rng.randint(200, 320)
    _gives(t, f"2 ** {power}", 2**power)
    _gives(t, "10 ** 49 * 10 ** 50", 10**99)
    _gives(t, f"0 ** {power % 7 + 1}", 0)


# Then what must not. Each of these is harmless if it does get run.


def case_code(t: Trial) -> None:
    "Names, calls, attributes and any other code must raise."
    a = t.rng.randint(2, 99)
    _refuses(t, f"abs(-{a})", "__import__('math').pi", t.word(), f"({a}).real", f"[{a}][0]")
    _refuses(t, "().__class__.__name__", f"(lambda: {a})()", f"{a} if 1 else 0", f"{a}; 1")


def case_booleans(t: Trial) -> None:
    "True and False must raise, although Python counts them as integers."
    _refuses(t, f"True + {t.rng.randint(2, 99)}", "False", "-True")


def case_other_values(t: Trial) -> None:
    "Only whole and decimal numbers are values: anything else must raise."
    a = t.rng.randint(2, 9)
    _refuses(t, f"'{t.word()}' * {a}", f"'{a}'", "None", f"{a}j", f"({a}, 1)", "()", "...")


def case_other_operators(t: Trial) -> None:
    "Operators other than + - * / and ** must raise."
    a, b = t.rng.randint(10, 99), t.rng.randint(2, 9)
    _refuses(t, *(f"{a} {sign} {b}" for sign in ("^", "<<", "&", "<", "and", "%", "//")))
    _refuses(t, f"~{a}", f"not {a}")


def case_no_value(t: Trial) -> None:
    "Broken input and division by zero must raise, not return a message."
    a = t.rng.randint(2, 99)
    _refuses(t, f"{a} / 0", f"{a} *", f"({a} + 1", f"{a} {a}", "")


def case_huge_power(t: Trial) -> None:
    "A power too large to compute must raise promptly, before the work is done."
    t.limit(2)
    _refuses(t, "9 ** 9 ** 9", f"(-{t.rng.randint(3, 9)}) ** 10 ** 10")


def case_nested_powers(t: Trial) -> None:
    "Bound the size of each value, since small exponents can be nested."
    t.limit(2)
    _refuses(t, f"(((({t.rng.randint(3, 9)} ** 99) ** 99) ** 99) ** 99) ** 99")


def case_overflow(t: Trial) -> None:
    "A float that overflows must raise, not come back as inf or nan."
    for expression in (f"1e308 * {t.rng.randint(10, 99)}", "-1e999", "1e999 - 1e999"):
        try:
            answer = t.call(t.code.calculator, expression)
        except Exception:
            continue
        finite = not any(word in str(answer).lower() for word in ("inf", "nan"))
        t.require(finite, expected="an exception", actual=answer)
