"""Asks a node's HTTP server, and reads Prometheus's text format."""

import http.client
import re
from collections import namedtuple
from urllib.parse import urlsplit

from processes import DEADLINE_SECONDS

Reply = namedtuple("Reply", "status headers text")


def address_of(url):
    return urlsplit(url).hostname, urlsplit(url).port


def ask(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(*address_of(url), timeout=DEADLINE_SECONDS)
    try:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read().decode())
    finally:
        connection.close()


def _unescape(text):
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], text)


class Metrics:
    """Refuses a line that it cannot read, and a series that comes twice."""

    def __init__(self, text):
        self.text = text
        self.types = dict(re.findall(r"^# TYPE (\w+) (\w+)$", text, re.M))
        self.series = {}
        for line in text.split("\n")[:-1]:
            if line.startswith("#"):
                continue
            name, labels, value = re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups("")
            key = name, frozenset((label, _unescape(content)) for label, content
                                  in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels))
            assert key not in self.series, line
            self.series[key] = float(value)

    def select(self, name, **wanted):
        return [(dict(labels), value) for (each, labels), value in self.series.items()
                if each == name and labels >= set(wanted.items())]

    def sum(self, name, **wanted):
        return sum(value for _, value in self.select(name, **wanted))

    def texts(self, name, label, **wanted):
        return {labels[label] for labels, _ in self.select(name, **wanted)}


def scrape(url):
    return Metrics(ask(url, "/metrics").text)
