"""What `troupe serve` answers, beside the commands and the manual."""

import json
import os

from model_servers import ModelServerTest
from pages import blocks

FILMS = [[f"f{film}"] for film in range(60)]


def form_of(value):
    """JSON with each number and text replaced by its type."""
    if isinstance(value, dict):
        return {key: form_of(member) for key, member in value.items()}
    return [form_of(each) for each in value] if isinstance(value, list) else type(value)


class ServedRequestsTest(ModelServerTest):
    def post(self, server, path, request):
        reply = server.ask(path, json.dumps(request).encode())
        self.assertEqual(reply.status, 200, reply.text)
        return json.loads(reply.text)

    def examples(self):
        """Those of the manual that follow its first, which is a reply."""
        return [json.loads(text) for kind, text in blocks("docs/serving.md")
                if kind == "json"][1:]

    def test_the_manuals_rows_candidates_and_tensors_get_the_scores_of_predict(self):
        rows, predictions, candidates, _, _, tensors, outputs, refusal = self.examples()
        self.document["data"] = {
            "format": "csv", "label": "y", "numeric": ["price"], "categorical": ["user", "item"],
            "features": [{"name": "genres", "type": "ids", "separator": "|"}],
            "train": self.table([["u7", 31, 3.5, "drama|war", 1], ["", 12, 9, "war", 0]],
                                ["user", "item", "price", "genres", "y"])}
        out = self.fit()
        lines = self.text_file("\n".join(map(json.dumps, rows["rows"])))
        written = self.scores(out, lines, "--set", "data.format=jsonl")
        expected = list(map(float, written.split()[1:]))
        server = self.serve(out.path, "--name", "clicks")

        reply = self.post(server, "/predict", rows)
        self.assertEqual(form_of(reply), form_of(predictions))
        self.assert_same_scores([each["probability"] for each in reply["predictions"]], expected)
        reply = self.post(server, "/predict", candidates)
        self.assert_same_scores([reply["predictions"][0]["probability"]], expected[:1])
        reply = self.post(server, "/v2/models/clicks/infer", tensors)
        self.assertEqual(form_of(reply), form_of(outputs))
        self.assert_same_scores(reply["outputs"][0]["data"], expected)

        del rows["rows"][1]["price"]
        reply = server.ask("/predict", json.dumps(rows).encode())
        self.assertEqual((reply.status, json.loads(reply.text)), (400, refusal))

    def test_recommendations_are_the_commands_and_follow_the_file_of_items(self):
        watched = self.table([[f"u{number % 10}", *film] for number, film in enumerate(FILMS)],
                             ["user", "film"])
        self.document["data"] = {"format": "csv", "train": watched, "categorical": ["user", "film"]}
        self.document["model"] = {"type": "two_tower", "query": ["user"], "item": ["film"]}
        out = self.fit()
        items = self.table(FILMS, ["film"])
        files = ["--items", items, "--exclude", watched]
        lines = self.troupe("recommend", out.path, self.table([["u7"]], ["user"]), *files,
                            "--format", "jsonl").expect(0).stdout.splitlines()
        expected = [line for line in map(json.loads, lines) if line["film"] != "f3"][:2]
        server = self.serve(out.path, *files, "--reload-every", "10ms")
        request, example = self.examples()[3:5]

        def recommended(key):
            best, = self.post(server, "/recommend", request)["recommendations"]
            return [each[key] for each in best]

        self.assertEqual(form_of(self.post(server, "/recommend", request)), form_of(example))
        self.assertEqual(recommended("film"), [each["film"] for each in expected])
        self.assert_same_scores(recommended("score"), [each["score"] for each in expected])
        os.replace(self.table([["f3"], ["f7"], ["new"]], ["film"]), items)
        self.until(lambda: recommended("film") == ["new"], "the new items")
