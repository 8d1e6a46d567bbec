"""A graph of a middle size has a record for each positive, which must change no batch."""

import hashlib

import numpy as np
import pytest

import torchkg_data as tkd

# These digests are from release 847e152, which had no records.
CASES = {
    "normal": (tkd.NormalSamplingDataset, {"neg_ent": 1, "bernoulli": True}, "2ca280f6bf15972c"),
    "cross": (tkd.CrossSamplingDataset, {"neg_ent": 9, "compact": True}, "455a70b7cbff6150"),
    "weighted": (
        tkd.NormalSamplingDataset,
        {"neg_ent": 3, "pools": "train", "degree_power": 1},
        "5a85095e2f7f22e5",
    ),
}


def digest_of(kind, options):
    n = np.arange(140_001)
    kg = tkd.KnowledgeGraph(
        np.column_stack([n * n % 2003, n % 7, n // (1 + n % 50)]), num_entities=len(n)
    )
    digest = hashlib.sha256()
    for batch in kind(kg, 5000, **options):
        digest.update(batch["batch_h"].numpy().tobytes() + batch["batch_t"].numpy().tobytes())
    return len(kg.train), digest.hexdigest()[:16]


@pytest.mark.parametrize("case", CASES)
def test_the_batches_are_those_of_the_release(case):
    kind, options, expected = CASES[case]
    size, digest = digest_of(kind, options)
    assert size >= 2**17
    assert digest == expected
