"""Reads what a run leaves in S3, as `RunFolder` reads a folder."""

import hashlib
import json

from run_folder import RunFolder


class StoredRun(RunFolder):
    def __init__(self, server):
        self._server, self.bucket = server, server.bucket()
        self.path = f"s3://{self.bucket}/run"

    def _bytes(self, name):
        return self._server.get(self.bucket, f"run/{name}") or b""

    def _text(self, name):
        return self._bytes(name).decode()

    def _committed(self):
        return json.loads(self._text("run.lease") or "{}").get("run") or {}

    def checkpoints(self):
        return sorted(each["step"] for each in self._committed().get("checkpoints", []))

    def digest(self):
        return hashlib.sha256(self._bytes("model.safetensors")).hexdigest()
