#!/usr/bin/env python3
"""Writes a synthetic click log for the jobs config/examples/clicks-*.json. No row is real.

Whether an ad is clicked follows a hidden model of three parts, so that each kind of job has
something to find:

- a weight for each id, which logistic regression learns;
- affinities between pairs of ids, which need a factorization machine or a deep net;
- curves and an interaction in the numbers, which need a deep net.
"""

import argparse
import csv
import math
import random
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "data" / "synthetic-clicks"
COLUMNS = ["impression_id", "clicked", "hour", "position", "times_seen", "user_age",
           "days_since_click", "user", "ad", "advertiser", "site", "region", "device"]
TASTE_DIMENSIONS = 3


class Entity(NamedTuple):
    name: str
    weight: float
    taste: tuple[float, ...]


class Population:
    """Entities whose popularity follows a power law: a few fill most rows, and most are rare."""

    def __init__(self, chance: random.Random, names: list[str], weight_deviation: float) -> None:
        self.members = [
            Entity(name, chance.gauss(0, weight_deviation),
                   tuple(chance.gauss(0, 1) for _ in range(TASTE_DIMENSIONS)))
            for name in names]
        self._popularity = list(accumulate(1 / (rank + 3) for rank in range(len(names))))

    def draw(self, chance: random.Random) -> Entity:
        return chance.choices(self.members, cum_weights=self._popularity)[0]


def ids(prefix: str, count: int) -> list[str]:
    """Distinct, since the multiplier is odd, and with no visible order."""
    return [f"{prefix}{number * 0x9E3779B1 % 2**32:08x}" for number in range(1, count + 1)]


def affinity(one: Entity, other: Entity) -> float:
    return sum(left * right for left, right in zip(one.taste, other.taste))


def effect_of_numbers(hour: int, position: int, times_seen: int, user_age: int,
                      days_since_click: int) -> float:
    afternoon = 0.7 * math.exp(-((hour - 15) / 4) ** 2)
    # An ad works best once it is familiar, and before it is tiresome.
    familiarity = -0.6 * (math.log1p(times_seen) - 1.2) ** 2
    # The young click at night, and the old by day.
    habit = 0.9 * math.tanh((user_age - 42) / 10) * (1 if 7 <= hour < 19 else -1)
    recency = -0.4 if days_since_click < 0 else 0.6 - 0.2 * math.log1p(days_since_click)
    return afternoon + familiarity + habit + recency - 0.4 * math.log(position)


class World:
    """The hidden model, which the training and test files share."""

    def __init__(self, seed: int) -> None:
        chance = random.Random(f"{seed} world")
        self.users = Population(chance, ids("u", 50_000), 0.4)
        self.ads = Population(chance, ids("a", 5_000), 0.5)
        self.sites = Population(chance, ids("s", 150), 0.4)
        self.regions = Population(chance, ids("r", 30), 0.2)
        # Some requests name no device, and that empty cell is a value like any other.
        self.devices = Population(chance, ["phone", "desktop", "tablet", "tv", ""], 0.2)
        advertisers = Population(chance, ids("c", 80), 0.3)
        self.advertiser_of = {ad.name: advertisers.draw(chance) for ad in self.ads.members}
        self.age_of = {user.name: chance.randint(18, 70) for user in self.users.members}

    def impression(self, chance: random.Random) -> list[object]:
        """The cells of one row, from `clicked` on."""
        user, ad, site, region, device = (population.draw(chance) for population in (
            self.users, self.ads, self.sites, self.regions, self.devices))
        advertiser = self.advertiser_of[ad.name]
        entities = (user, ad, advertiser, site, region, device)
        hour = int(24 * chance.random())
        position = 1 + int(8 * chance.random() ** 2)
        times_seen = int(chance.expovariate(0.2))
        age = self.age_of[user.name]
        # As in real logs, a count of -1 stands for "never".
        days_since_click = -1 if chance.random() < 0.3 else int(chance.expovariate(0.05))

        logit = (-1.6 + sum(entity.weight for entity in entities)
                 + 0.5 * affinity(advertiser, site) + 0.35 * affinity(advertiser, region)
                 + 0.25 * affinity(site, device)
                 + effect_of_numbers(hour, position, times_seen, age, days_since_click))
        clicked = chance.random() * (1 + math.exp(-logit)) < 1
        return [int(clicked), hour, position,
                "" if chance.random() < 0.05 else times_seen,
                "" if chance.random() < 0.15 else age,
                days_since_click, *(entity.name for entity in entities)]

    def rows(self, seed: int, part: str, count: int) -> Iterator[list[object]]:
        chance = random.Random(f"{seed} {part}")
        for number in range(count):
            yield [f"{part}-{number:07d}", *self.impression(chance)]


def row_count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=DEFAULT_FOLDER,
                        help="the folder for train.csv and test.csv (%(default)s)")
    parser.add_argument("--rows", type=row_count, default=200_000,
                        help="training rows (%(default)s)")
    parser.add_argument("--test-rows", type=row_count, default=20_000,
                        help="test rows (%(default)s)")
    parser.add_argument("--seed", type=int, default=1,
                        help="equal seeds give equal files (%(default)s)")
    options = parser.parse_args()

    world = World(options.seed)
    for part, count in (("train", options.rows), ("test", options.test_rows)):
        path = options.out / f"{part}.csv"
        try:
            options.out.mkdir(parents=True, exist_ok=True)
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(COLUMNS)
                writer.writerows(world.rows(options.seed, part, count))
        except OSError as cause:
            parser.exit(1, f"cannot write {path}: {cause.strerror}; choose another --out\n")
        print(f"{path}: {count} synthetic rows")


if __name__ == "__main__":
    main()
