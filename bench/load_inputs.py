"""Seeded inputs for the load benchmark."""

import csv
import gzip
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

START = datetime(2026, 3, 1)
STATIONS = ["Harbour", "Museum", "Old Town", "University", "西湖", "火车东站", "武林广场", "Zürich HB"]
ACTIONS = ["unlock", "lock", "pause", "resume", "report", "top_up"]
PRODUCTS = ["helmet", "day pass", "头盔", "月卡", 'wheel, 26"', "lock, folding", "雨衣，大号"]
REMARKS = ["", "", "", "leave at the desk", "请放在门口", 'marked "fragile", twice', "ring first\nthen wait"]

# The struct that gains each field, its name, and its value for a random number.
LATE_FIELDS: list[tuple[str | None, str, Callable[[int], object]]] = [
    (None, "campaign", lambda n: f"spring-{n % 20}"),
    ("bike", "battery", lambda n: n % 101),
    ("place", "accuracy", lambda n: n % 500 / 10),
    (None, "rain", lambda n: n % 5 == 0),
    ("rider", "tier", lambda n: ["basic", "plus", "年卡"][n % 3]),
    (None, "retries", lambda n: n % 4),
    ("bike", "firmware", lambda n: f"v3.{n % 12}"),
    (None, "dock", lambda n: {"slot": n % 40}),
    ("place", "floor", lambda n: n % 3),
    (None, "flags", lambda n: ["night", "helmet"][: 1 + n % 2]),
    ("rider", "referred", lambda n: n % 7 == 0),
    (None, "wait_seconds", lambda n: n % 900 / 4),
]


def events(count: int, drifting: bool) -> Iterator[dict[str, Any]]:
    rng = random.Random(1)
    for number in range(count):
        event: dict[str, Any] = {
            "id": number,
            "at": (START + timedelta(milliseconds=number * 250 + rng.randrange(250))).isoformat("T", "milliseconds")
            + "Z",
            "action": rng.choice(ACTIONS),
            "session": f"s{rng.getrandbits(64):016x}",
            "rider": {"id": rng.randrange(200_000), "member": rng.random() < 0.6},
            "bike": {"id": f"B-{rng.randrange(5000):04}", "odometer": rng.randrange(900_000) / 100},
            "place": {
                "station": rng.choice(STATIONS),
                "lat": round(rng.uniform(30, 31), 5),
                "lon": round(rng.uniform(120, 121), 5),
            },
            "charges": [
                {"item": rng.choice(PRODUCTS), "cents": rng.randrange(50, 5000)} for _ in range(rng.randint(1, 3))
            ],
            "remark": rng.choice(REMARKS) or None,
        }
        arrived = number * (len(LATE_FIELDS) + 1) // count if drifting else 0
        for parent, name, value in LATE_FIELDS[:arrived]:
            (event[parent] if parent else event)[name] = value(rng.getrandbits(20))
        yield event


def write_events(path: Path, count: int, drifting: bool = False) -> None:
    opened = gzip.open if path.suffix == ".gz" else open
    with opened(path, "wt", encoding="utf-8") as file:
        for event in events(count, drifting):
            file.write(json.dumps(event, ensure_ascii=False, separators=(",", ":")) + "\n")


def write_orders(path: Path, count: int) -> None:
    rng = random.Random(2)
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["id", "placed", "customer", "shop", "product", "quantity", "price", "paid", "due", "remark"])
        for number in range(count):
            placed = START + timedelta(seconds=number * 3 + rng.randrange(3))
            customer, shop, product = rng.randrange(500_000), rng.choice(STATIONS), rng.choice(PRODUCTS)
            quantity, price = rng.randint(1, 9), f"{rng.randrange(100, 90_000) / 100:.2f}"
            paid, due = "true" if rng.random() < 0.9 else "false", placed.date() + timedelta(days=rng.randrange(30))
            rows.writerow([number, placed, customer, shop, product, quantity, price, paid, due, rng.choice(REMARKS)])


@dataclass(frozen=True)
class Workload:
    file: str
    records: int
    leaf_columns: int
    write: Callable[[Path, int], None]
    drifts: bool = False
    personal_fields: tuple[str, str] = ("session", "rider.id")


WORKLOADS = {
    "events": Workload("events.jsonl", 1_000_000, 14, write_events),
    "drift": Workload(
        "drift.jsonl", 1_000_000, 14 + len(LATE_FIELDS), lambda path, count: write_events(path, count, True), True
    ),
    "events-gzip": Workload("events.jsonl.gz", 1_000_000, 14, write_events),
    "orders": Workload("orders.csv", 3_000_000, 10, write_orders, personal_fields=("customer", "remark")),
}
