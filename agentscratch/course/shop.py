"""The practice repository: a lamp shop with three bugs, each of which fails one test."""

FILES = {
    "README.md": "# The lamp shop\n\nPrices, postage and stock for a small shop.\n",
    "AGENTS.md": """\
# Notes for coding agents

Run the tests with `python3 run_tests.py`. The shop has no dependencies, and must stay that way.
Money is in whole pence, so never use floats.
""",
    "CHANGELOG.md": "# Changelog\n\n## Unreleased\n\n## 1.0\n\n- [shop] The shop opens.\n",
    ".env": "DISCOUNT_SERVICE_KEY=not-a-real-key\n",
    "run_tests.py": '''\
"""Run every test, or those of one file: python3 run_tests.py [cart]"""

import runpy
import sys
from pathlib import Path

sys.dont_write_bytecode = True
passed = failed = 0
for file in sorted(Path("tests").glob(f"test_{''.join(sys.argv[1:])}*.py")):
    for name, test in runpy.run_path(str(file)).items():
        if name.startswith("test_"):
            try:
                test()
                passed += 1
            except Exception as error:
                print(f"FAILED {file} {name}: {type(error).__name__}: {error}")
                failed += 1
print(f"{failed} failed, {passed} passed")
sys.exit(1 if failed or not passed else 0)
''',
    "shop/__init__.py": "",
    "shop/cart.py": """\
from shop.postage import postage


def discounted(amount, percent):
    return amount + amount * percent // 100


def total(prices, percent=0):
    amount = discounted(sum(prices), percent)
    return amount + postage(amount)
""",
    "shop/postage.py": """\
FREE_FROM = 5000
FLAT_RATE = 395


def postage(amount):
    return 0 if amount > FREE_FROM else FLAT_RATE
""",
    "shop/stock.py": """\
STOCK = {"desk lamp": 4, "reading light": 0}


def in_stock(item):
    return STOCK[item] > 0
""",
    "tests/test_cart.py": """\
from shop.cart import discounted, total


def test_discount():
    paid = discounted(2000, 10)
    assert paid == 1800, f"10% off 2000 gave {paid}"


def test_total():
    paid = total([1000, 500])
    assert paid == 1895, f"1500 with postage gave {paid}"
""",
    "tests/test_postage.py": """\
from shop.postage import postage


def test_flat_rate():
    assert postage(4999) == 395, "a small order pays the flat rate"


def test_free_from_fifty_pounds():
    assert postage(5000) == 0, f"postage on 5000 was {postage(5000)}"
""",
    "tests/test_stock.py": """\
from shop.stock import in_stock


def test_known_items():
    assert in_stock("desk lamp") and not in_stock("reading light")


def test_unknown_item():
    assert not in_stock("chandelier")
""",
}

# For each module, the text that is wrong and what it should be.
FIXES = {
    "cart": ("amount + amount * percent", "amount - amount * percent"),
    "postage": ("amount > FREE_FROM", "amount >= FREE_FROM"),
    "stock": ("STOCK[item]", "STOCK.get(item, 0)"),
}
