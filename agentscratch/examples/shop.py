"""Orders, refunds and conversations in SQLite, for the support bot.

Nothing here is about agents. It is the part of a service that you would already have.

A refund's primary key is the call that asked for it, and an order can be refunded only once.
"""

import json
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, item TEXT, status TEXT);
CREATE TABLE IF NOT EXISTS refunds (
    customer TEXT, call_id TEXT, order_id TEXT UNIQUE, PRIMARY KEY (customer, call_id)
);
CREATE TABLE IF NOT EXISTS conversations (
    customer TEXT PRIMARY KEY, history TEXT DEFAULT '[]', holder TEXT, held_until REAL DEFAULT 0
);
INSERT OR IGNORE INTO orders VALUES
    ('A1042', 'c1', 'desk lamp', 'shipped'), ('B2001', 'c2', 'engagement ring', 'being packed');
PRAGMA user_version = 1;
"""


class Busy(Exception):
    "Another request holds this conversation."


# Each query opens a connection of its own, so any thread or process may make one. SQLite has one
# writer at a time and keeps no queue: a waiter sleeps and tries again, and in a crowd some never
# get a turn. So our threads queue on a lock, and SQLite's wait is only for other processes.
class Shop:
    def __init__(self, path: str | Path) -> None:
        self.path, self._turn = path, threading.Lock()
        if self.query("PRAGMA user_version")[0]["user_version"] > 1:
            raise ValueError(f"{path} was written by a newer version of this program.")
        with closing(sqlite3.connect(path, timeout=30)) as db:
            db.executescript(_SCHEMA)

    def query(self, sql: str, *values: object) -> list[dict[str, Any]]:
        "Run one statement, as one transaction, and return its rows."
        with self._turn, closing(sqlite3.connect(self.path, timeout=30)) as db, db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(sql, values)]

    def history(self, customer: str) -> list[dict[str, Any]]:
        rows = self.query("SELECT history FROM conversations WHERE customer = ?", customer)
        return json.loads(rows[0]["history"]) if rows else []

    @contextmanager
    def hold(self, customer: str, seconds: float, patience: float = 0) -> Iterator["Held"]:
        "Have a conversation for `seconds` at most. Raises `Busy` after waiting `patience` for it."
        holder, give_up = uuid.uuid4().hex, time.time() + patience
        self.query("INSERT OR IGNORE INTO conversations (customer) VALUES (?)", customer)
        take = """UPDATE conversations SET holder = ?, held_until = ?
                  WHERE customer = ? AND held_until <= ? RETURNING history"""
        while not (rows := self.query(take, holder, time.time() + seconds, customer, time.time())):
            if time.time() >= give_up:
                raise Busy("This conversation is busy. Try again in a moment.")
            time.sleep(0.05)
        try:
            yield Held(self, holder, json.loads(rows[0]["history"]))
        finally:
            self.query("UPDATE conversations SET held_until = 0 WHERE holder = ?", holder)


# A hold is a lease: it runs out by itself, so a process that dies cannot lock a customer out for
# good. A holder that turns out to be alive but slow may not save once someone else has taken over.
@dataclass(frozen=True)
class Held:
    "A conversation that we hold, and its history at the moment we took it."

    shop: Shop
    holder: str
    history: list[dict[str, Any]]

    def save(self, history: list[dict[str, Any]]) -> None:
        update = "UPDATE conversations SET history = ? WHERE holder = ? RETURNING customer"
        if not self.shop.query(update, json.dumps(history), self.holder):
            raise Busy("Another request has taken this conversation over.")
