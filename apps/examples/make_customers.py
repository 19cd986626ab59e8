#!/usr/bin/env python3
"""Writes the customer lists of docs/tutorial.md into the current folder. No row is real.

They are saved as a spreadsheet exports them: a byte order mark, CRLF, quotes, gaps and "n/a".
"""

import argparse
import csv
import math
import random

COLUMNS = ["Customer ID", "City", "Plan", "Months", "Monthly Fee", "Support Calls", "Churned"]
# With what each adds to the log-odds of leaving.
CITIES = {"Austin, TX": 0.0, "Köln": -0.6, "Lyon": 0.3, "Oslo": -0.9, "Portland, OR": 0.7,
          "São Paulo": 0.4, "": 0.2}
# Likewise, and with its usual fee.
PLANS = {"Basic": (0.8, 19), "Family": (-0.7, 49), "Pro": (0.0, 79)}
# Each file's rows, and whether it is known yet who left.
FILES = {"march.csv": (20_000, True), "april.csv": (5_000, True), "may.csv": (1_000, False)}


def customer(number: int, draw: random.Random) -> list[str]:
    city, plan = draw.choice(list(CITIES)), draw.choice(list(PLANS))
    plan_odds, usual_fee = PLANS[plan]
    months = 1 + int(draw.expovariate(1 / 20))
    fee = usual_fee * draw.uniform(0.7, 1.4)
    calls = int(draw.expovariate(0.6))
    # Paying over the odds matters only relative to the plan, which takes a hidden layer to find.
    odds = (CITIES[city] + plan_odds - 0.9 * math.log(months) + 0.45 * calls
            + 4 * (fee / usual_fee - 1))
    has_left = draw.random() < 1 / (1 + math.exp(-odds))
    return [f"C-{number:06}", city, plan, str(months),
            "n/a" if draw.random() < 0.01 else f"{fee:.2f}",
            "" if draw.random() < 0.03 else str(calls), "yes" if has_left else "no"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    draw = random.Random(1)
    first = 1
    for name, (rows, is_labelled) in FILES.items():
        width = len(COLUMNS) if is_labelled else -1
        try:
            with open(name, "x", encoding="utf-8-sig", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(COLUMNS[:width])
                writer.writerows(customer(first + row, draw)[:width] for row in range(rows))
        except OSError as cause:
            parser.exit(1, f"cannot write {name}: {cause.strerror}; run this in a new folder\n")
        first += rows
        print(f"{name}: {rows} synthetic rows")


if __name__ == "__main__":
    main()
