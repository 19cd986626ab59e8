"""Two-tower models, from the job file to recommendations and vectors."""

import csv
import io
import json
import math
import random

from harness import ClusterTest
from jobs import Job
from pages import PageTest, blocks
from small_tables import TableTest
from sparse_jobs import write_csv

HEADER = ["user", "seen", "film", "tags", "length", "weight"]
FILM_HEADER = HEADER[2:5]
FILMS = [[film, f"t{film % 5}|t{5 + film % 2}", 80 + film] for film in range(30)]
USERS = range(24)


def watched(count, seed):
    """A user watches the films that leave the same rest by 3. Some rows have no weight."""
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        user = generator.choice(USERS)
        film, *seen = generator.sample(FILMS[user % 3::3], generator.randint(1, 3))
        rows.append([user, " ".join(str(each[0]) for each in seen), *film, generator.randrange(4)])
    return rows


def rows_of(process):
    return list(csv.DictReader(io.StringIO(process.expect(0).stdout)))


def vector_in(row, name):
    return [float(cell) for column, cell in row.items() if column.startswith(f"{name}_")]


def dot(one, other):
    return sum(left * right for left, right in zip(one, other, strict=True))


class RetrievalTest(ClusterTest):
    def setUp(self):
        super().setUp()
        # The last batch has two rows, which is fewer than there are workers.
        self.pairs = self.table(watched(4 * 64 + 2, seed=1), HEADER)
        self.job = Job({
            "cluster": {"nodes": 1, "workers": 3},
            "data": {"train": self.pairs, "weight": "weight", "features": [
                {"name": "user", "type": "id"}, {"name": "film", "type": "id"},
                {"name": "seen", "type": "sequence", "separator": " ", "length": 2,
                 "keys_of": "film"},
                {"name": "tags", "type": "ids", "separator": "|", "dim": 2},
                {"name": "length", "type": "number", "transform": "standardize"}]},
            "model": {"type": "two_tower", "query": ["user", "seen"],
                      "item": ["film", "tags", "length"], "dim": 4, "hidden": [6],
                      "temperature": 0.1},
            "train": {"steps": 12, "batch_size": 64, "optimizer": {"type": "sgd", "lr": 0.01}}})

    def table(self, rows, header):
        return write_csv(self.new_path("rows.csv"), rows, header)

    def of_ids(self):
        return (self.job.cluster(workers=1).model(query=["user"], item=["film"], hidden=[])
                .train(steps=60, optimizer={"type": "adam", "lr": 0.03}))

    def vectors(self, out, file, name, keep):
        rows = rows_of(self.troupe("embed", out.path, file, "--output", name, "--keep", keep))
        return {row[keep]: vector_in(row, name) for row in rows}

    def test_any_count_of_workers_and_nodes_gives_the_same_model_also_through_a_kill(self):
        job = self.job.data(test=self.pairs)
        divided, whole = self.train(job.cluster(nodes=2)), self.train(job.cluster(workers=1))
        self.assertEqual(divided.digest(), self.undisturbed(job))
        self.assert_close(divided.tensors(), whole.tensors(), 1e-5)
        self.assertAlmostEqual(*(out.summary()["test"]["loss"] for out in (divided, whole)), 4)
        job = job.cluster(nodes=2).endless()
        self.assert_survives_a_kill(job, job.node_names[-1])

    def test_recommend_predict_and_eval_follow_from_the_vectors_of_embed(self):
        out = self.train(self.job)
        pairs = [[user, f"{user} 3", *FILMS[user % 7], 1] for user in USERS]
        users = self.table([row[:2] for row in pairs], HEADER[:2])
        films = self.table(FILMS, FILM_HEADER)
        queries = self.vectors(out, users, "query", "user")
        items = self.vectors(out, films, "item", "film")
        self.assertAlmostEqual(dot(items["0"], items["0"]), 1, 5)

        seen = {(str(row[0]), str(row[2])) for row in watched(4 * 64 + 2, seed=1)}
        found = rows_of(self.troupe("recommend", out.path, users, "--items", films, "-k", 3,
                                    "--exclude", self.pairs, "--keep", "user"))
        self.assertEqual(list(found[0]), ["user", "rank", "film", "score"])
        self.assertEqual(
            [(row["user"], row["rank"], row["film"]) for row in found],
            [(user, str(rank + 1), film) for user, query in queries.items()
             for rank, (_, film) in enumerate(sorted(
                 (-dot(query, item), film) for film, item in items.items()
                 if (user, film) not in seen)[:3])])
        for row in found:
            self.assertAlmostEqual(float(row["score"]),
                                   dot(queries[row["user"]], items[row["film"]]), 5)

        file = self.table(pairs, HEADER)
        loss = 0
        for row in rows_of(self.troupe("predict", out.path, file, "--keep", "user,film")):
            query, score = queries[row["user"]], float(row["score"])
            self.assertAlmostEqual(score, dot(query, items[row["film"]]), 5)
            loss += math.log(sum(math.exp((dot(query, items[str(film)]) - score) / 0.1)
                                 for film in range(7)))
        figures = json.loads(self.troupe("eval", out.path, file).expect(0).stdout)
        self.assertAlmostEqual(figures["loss"], loss / len(pairs), 4)
        by_film = self.table(sorted(pairs, key=lambda row: row[2]), HEADER)
        self.troupe("eval", out.path, by_film).expect(0, "sorted by item")

    def test_it_learns_and_gives_defined_results_for_odd_users_and_items(self):
        out = self.train(self.of_ids())
        users = self.table([[user] for user in USERS], ["user"])
        # The training file lists each film many times, beside columns that no item needs.
        found = rows_of(self.troupe("recommend", out.path, users, "--items", self.pairs, "-k", 4,
                                    "--keep", "user"))
        self.assertEqual(len({(row["user"], row["film"]) for row in found}), 4 * len(USERS))
        self.assertEqual({(int(row["user"]) - int(row["film"])) % 3 for row in found}, {0})

        users = self.table([["nobody", "a"], [1, "b"], ["", ""], [2, "c"]],
                           ["user", "visit"])
        films = self.table([[1], ["=new"], ['""'], ["1.0"]], ["film"])
        left_out = self.table([["b", 1], ["c", 1], ["c", "=new"], ["a", 9]], ["visit", "film"])
        arguments = ["recommend", out.path, users, "--items", films, "--keep", "user"]
        run = self.troupe(*arguments, "--exclude", left_out, "--exclude-by", "visit")
        run.expect(0, "has only 2 items", "leaving out 3 pairs", "user 50%",
                   "blank rows of queries: 1", "first items of --items with a score of 0: 1")
        self.assertEqual(run.stdout,
                         "user,rank,film,score\nnobody,1,1,0\nnobody,2,'=new,0\n1,1,'=new,0\n")
        lines = self.troupe(*arguments, "--format", "jsonl").expect(0).stdout.splitlines()
        self.assertEqual(json.loads(lines[1]),
                         {"user": "nobody", "rank": 2, "film": "=new", "score": 0})
        self.troupe(*arguments, "--exclude", left_out).expect(2, 'no column "user"')
        self.troupe("recommend", out.path, users, "--items", users).expect(2, 'no column "film"')

    def test_the_defaults_never_keep_the_empty_model_of_step_0(self):
        # No user has a taste, so nothing that is learnt validates as well as zeros do.
        generator = random.Random(1)
        pairs = [[generator.randrange(60), generator.randrange(60)] for _ in range(600)]
        file = self.table(pairs, ["user", "film"])
        out = self.train(Job({"data": {"train": file, "categorical": ["user", "film"]},
                              "model": {"type": "two_tower", "query": "user", "item": "film"}}))
        self.assertTrue(out.summary()["stopped_early"])
        self.assertEqual(out.tensors()["embedding.keys"].shape, [120])

    def test_a_job_that_does_not_suit_it_is_refused(self):
        for job, phrase in [
                (self.job.model(query=None), '"query": ["user"]'),
                (self.job.model(query=["usr"]), 'did you mean "user"'),
                (self.job.model(item=["length", "film"]), "put a feature of type id first"),
                (self.job.model(query=["user", "film"]), "the very item"),
                (self.job.data(weight=None, label="weight"), "as data.weight"),
                (self.job.train(batch_size=1), "at least 2"),
                (self.job.data(train=self.table([[1, 2, *FILMS[0], 1]] * 3, HEADER)), "1 item")]:
            self.check(job).expect(2, phrase)


class EmbedTest(TableTest):
    def test_any_model_gives_the_vectors_of_its_features_and_layers(self):
        self.document["model"]["layers"] = [
            {"name": "ids", "type": "embedding", "inputs": "categorical", "dim": 2},
            {"name": "row", "type": "concat", "inputs": ["ids", "numeric"]},
            {"name": "fc", "type": "linear", "units": 3}, {"type": "relu"},
            {"type": "linear", "units": 1}]
        out = self.fit(train__epochs=1)

        def vectors(name, file):
            return [vector_in(row, name)
                    for row in rows_of(self.troupe("embed", out.path, file, "--output", name))]

        today = self.table(self.today)
        cities = self.table([row[1:2] for row in self.today], ["city"])
        rows = vectors("row", today)
        self.assertEqual(vectors("city", cities), [row[2:4] for row in rows])
        self.assertEqual(vectors("price", today), [row[4:] for row in rows])
        # The relu works in place on these, and must not have run.
        self.assertLess(min(map(min, vectors("fc", today))), 0)
        self.troupe("embed", out.path, today, "--output", "cty").expect(2, 'did you mean "city"')
        self.troupe("recommend", out.path, today, "--items", today).expect(2, "has no towers")


class RetrievalPageTest(PageTest):
    def test_the_commands_print_what_the_page_shows(self):
        self.follow(blocks("docs/retrieval.md"))
