"""Writes expected.json: rows in groups, and what scikit-learn makes of them."""

import json
from pathlib import Path

import numpy as np
from sklearn.metrics import ndcg_score, roc_auc_score

CUTOFFS = [1, 3, 50]


def recall(labels, scores, cutoff):
    """A row is among the first K with the chance that a random order of its ties gives it."""
    above = (scores[None, :] > scores[:, None]).sum(axis=1)
    tied = (scores[None, :] == scores[:, None]).sum(axis=1)
    return (labels * np.clip((cutoff - above) / tied, 0, 1)).sum() / max(labels.sum(), 1)


def case(seed, most_label, most_weight):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(1, 21), random.integers(2, 9, 20))
    labels = random.integers(0, most_label + 1, len(groups)) * (groups > 2)
    scores = (random.integers(0, 6, len(groups)) + (labels > 0)) / 8
    weights = random.integers(1, most_weight + 1, len(groups))
    parts = [(labels[own], scores[own], weights[own])
             for own in (groups == group for group in np.unique(groups))]

    def mean(metric, over=parts):
        return np.average([metric(*part) for part in over],
                          weights=[part[2].mean() for part in over])

    metrics = {f"ndcg@{k}": mean(lambda y, s, w: ndcg_score([y], [s], k=k)) for k in CUTOFFS}
    if most_label == 1:
        metrics |= {f"recall@{k}": mean(lambda y, s, w: recall(y, s, k)) for k in CUTOFFS}
        metrics["group_auc"] = mean(lambda y, s, w: roc_auc_score(y, s, sample_weight=w),
                                    [part for part in parts if 0 < part[0].mean() < 1])
    return {"groups": groups.tolist(), "labels": labels.tolist(), "scores": scores.tolist(),
            "weights": weights.tolist(), "metrics": metrics}


cases = [case(1, 1, 1), case(2, 1, 5), case(3, 4, 1)]
lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in cases)
Path(__file__).with_name("expected.json").write_text(f"[\n{lines}\n]\n")
