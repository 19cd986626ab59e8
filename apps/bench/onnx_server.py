"""Serves a model of jobs/bench-deepfm.json with ONNX Runtime, for serving.py.

It is as lean as a Python server gets: a bare ASGI function on uvloop and httptools, with orjson,
and with no framework, log or check of the input. Start one for each core, on the same port.
"""

import argparse
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import numpy
import onnxruntime
import orjson
import uvicorn
from onnx import numpy_helper, parser
from safetensors.numpy import load_file
from xxhash import xxh3_64_intdigest

Row = dict[str, Any]
Message = dict[str, Any]

COUNTS = [str(column) for column in range(1, 14)]
SEEDS = {str(14 + place): xxh3_64_intdigest(str(place).encode()) for place in range(26)}

GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
deepfm (int64[N, 26] ids, float[N, 13] counts) => (float[N, 1] probability) {
  fields = Constant<value = int64[1] {1}>()
  half = Constant<value = float {0.5}>()
  vectors = Gather(embed_values, ids)
  flat = Flatten(vectors)
  total = ReduceSum<keepdims = 0>(vectors, fields)
  square_of_total = ReduceSumSquare<axes = [1]>(total)
  squares = ReduceSumSquare<axes = [1]>(flat)
  twice = Sub(square_of_total, squares)
  pairs = Mul(twice, half)
  weights = Gather(wide_values, ids)
  wide = ReduceSum<keepdims = 0>(weights, fields)
  joined = Concat<axis = 1>(flat, counts)
  first = Gemm<transB = 1>(joined, fc1_weight, fc1_bias)
  first_relu = Relu(first)
  second = Gemm<transB = 1>(first_relu, fc2_weight, fc2_bias)
  second_relu = Relu(second)
  deep = Gemm<transB = 1>(second_relu, deep_weight, deep_bias)
  logit = Sum(wide, wide_bias, pairs, deep)
  probability = Sigmoid(logit)
}
"""


class DeepFm:
    def __init__(self, file: Path) -> None:
        tensors = load_file(file)
        # Both tables have the same keys. Row 0 stands for an unknown one.
        self.places = {key: place for place, key in enumerate(tensors["embed.keys"].tolist(), 1)}
        model = parser.parse_model(GRAPH)
        for name, tensor in tensors.items():
            if name.endswith(".values"):
                tensor = numpy.pad(tensor, [(1, 0), (0, 0)])
            if not name.endswith(".keys"):
                model.graph.initializer.append(
                    numpy_helper.from_array(tensor, name.replace(".", "_")))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def predict(self, context: Row, rows: list[Row]) -> list[float]:
        """A context holds the counts, if anything, and the first of the ids."""
        find = self.places.get
        seeds = [(name, seed) for name, seed in SEEDS.items() if name not in context]
        shared = [find(xxh3_64_intdigest(context[name].encode(), seed), 0)
                  for name, seed in SEEDS.items() if name in context]
        ids = numpy.array([shared + [find(xxh3_64_intdigest(row[name].encode(), seed), 0)
                                     for name, seed in seeds] for row in rows])
        counts = numpy.log1p(numpy.array(
            [[row[name] or 0 for name in COUNTS] for row in ([context] if context else rows)],
            numpy.float32))
        inputs = {"ids": ids, "counts": counts.repeat(len(rows), 0) if context else counts}
        scores: list[float] = self.session.run(None, inputs)[0].ravel().tolist()
        return scores

    async def __call__(self, _: Message, receive: Callable[[], Awaitable[Message]],
                       send: Callable[[Message], Awaitable[None]]) -> None:
        parts = [await receive()]
        while parts[-1].get("more_body"):
            parts.append(await receive())
        if parts[-1]["type"] == "http.disconnect":
            return
        request = orjson.loads(b"".join(part["body"] for part in parts))
        scores = self.predict(request.get("context", {}),
                              request.get("rows") or request["candidates"])
        reply = orjson.dumps({"predictions": [{"probability": score} for score in scores]})
        await send({"type": "http.response.start", "status": 200, "headers": [
            (b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]})
        await send({"type": "http.response.body", "body": reply})


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("model", type=Path)
    options.add_argument("port", type=int)
    arguments = options.parse_args()
    config = uvicorn.Config(DeepFm(arguments.model), loop="uvloop", http="httptools", ws="none",
                            lifespan="off", interface="asgi3", log_level="warning",
                            access_log=False, proxy_headers=False, server_header=False)
    listener = socket.create_server(("127.0.0.1", arguments.port), reuse_port=True)
    print(f"http://127.0.0.1:{arguments.port}", flush=True)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
