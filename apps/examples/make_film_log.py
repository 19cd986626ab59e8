#!/usr/bin/env python3
"""Writes who watched which film, for config/examples/films-two-tower.json. No row is real.

Each user likes two genres and an era, and picks mostly such films, the popular ones first.
"""

import argparse
import csv
import random
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "data" / "synthetic-films"
GENRES = ["action", "comedy", "crime", "drama", "fantasy", "horror", "music", "romance", "science",
          "sport", "war", "western"]
USERS = 600
FILMS = 400
PICKS = 40


class Film(NamedTuple):
    film: str
    genres: str
    year: int


def make_film(number: int, draw: random.Random) -> Film:
    return Film(f"f{number}", "|".join(draw.sample(GENRES, draw.randint(1, 2))),
                draw.randint(1960, 2020))


def watch(films: list[Film], draw: random.Random) -> list[Film]:
    """One user's films, each once."""
    liked, era = set(draw.sample(GENRES, 2)), draw.randint(1960, 2020)
    weights = accumulate((0.02 + len(liked.intersection(film.genres.split("|"))))
                         * 0.5 ** (abs(film.year - era) / 10) / (20 + rank)
                         for rank, film in enumerate(films))
    return list(dict.fromkeys(draw.choices(films, cum_weights=list(weights), k=PICKS)))


def write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
    print(f"{path}: synthetic rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=DEFAULT_FOLDER,
                        help="the folder for watched.csv, users.csv and films.csv (%(default)s)")
    folder = parser.parse_args().out
    draw = random.Random(1)
    films = [make_film(number, draw) for number in range(FILMS)]
    users = [f"u{number}" for number in range(USERS)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write(folder / "watched.csv", ["user", *Film._fields],
              ([user, *film] for user in users for film in watch(films, draw)))
        write(folder / "users.csv", ["user"], ([user] for user in users))
        write(folder / "films.csv", Film._fields, films)
    except OSError as cause:
        parser.exit(1, f"cannot write to {folder}: {cause.strerror}; choose another --out\n")


if __name__ == "__main__":
    main()
