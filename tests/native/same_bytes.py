"""Checks that another build of the native code gives the same bytes as the installed package.

The arguments are the command that runs same_bytes.cpp, such as `qemu-aarch64 build/same_bytes`.
"""

import io
import itertools
import subprocess
import sys

import numpy as np

import torchkg_data as tkd
from tests.tfrecord.reference import framed
from torchkg_data._sampler import Sampler
from torchkg_data.kg.sampling import negative_sampler
from torchkg_data.kg.sampling.pools import find_pools
from torchkg_data.loading._order import shuffled_rows

# These are in the order in which same_bytes.cpp reads them.
FIELDS = (
    "strategy layout triples entities relations neg_ent neg_rel chunk_size bernoulli "
    "filter_entities filter_relations seed compact with_index"
)
ORDERS = ["in order", "shuffled", "with replacement"]
MODES = {"head_batch": 0, "tail_batch": 2, "normal": 3}
ROWS, THREADS = 601, 3


def line(*words):
    return " ".join(str(int(w) if isinstance(w, bool) else w) for w in words).encode() + b"\n"


def graph(entities):
    """Return a graph whose queries have from one answer to hundreds."""
    draws = np.random.default_rng(0).random((3000, 3)) ** [6, 3, 1]
    triples = (draws * [500, 9, 500]).astype(np.int64) * [entities // 500, 1, entities // 500]
    return tkd.KnowledgeGraph(triples, num_entities=entities, num_relations=12)


def native_inputs(kg, **options):
    """Return the arrays and the settings that the package gives its native sampler."""
    calls = []

    def record(arrays, **settings):
        calls.append((arrays, settings))
        return Sampler(arrays, **settings)

    negative_sampler.Sampler = record
    negative_sampler.NegativeSampler(kg, negative_sampler.SamplerSettings(seed=5, **options))
    return calls[0]


def batch_requests(kg, strategies):
    kinds = [*itertools.product(["flat", "grouped"], MODES)]
    kinds += [("shared", "head_batch"), ("shared", "tail_batch")]
    cases = itertools.product(kinds, strategies, [False, True])
    for number, ((layout, mode), strategy, compact) in enumerate(cases):
        if layout == "shared" and "pools" in strategy:
            continue
        options = {"neg_rel": 2, "bernoulli": number % 3 == 0} if mode == "normal" else {}
        options |= {"chunk_size": 200 if mode == "head_batch" else 2} if layout == "shared" else {}
        options["neg_ent"] = 3 if number % 11 < 4 else 45
        options |= {"filtered": number % 7 < 6, "order": ORDERS[number % 3]}
        options |= {"layout": layout, "compact": compact, "with_index": number % 5 < 2}
        arrays, settings = native_inputs(kg, **options, **strategy)
        fields = [settings[name] for name in FIELDS.split()]
        request = line("batch", *fields, number % 3, MODES[mode], ROWS, THREADS, len(arrays))
        for name, array in arrays.items():
            request += line(name, array.itemsize, array.nbytes) + array.tobytes()
        batch = Sampler(arrays, **settings).prepare(1, 7, ROWS, mode, 1).arrays()
        expected = [array.tobytes() for key, array in batch.items() if key != "mode"]
        yield f"a {mode} batch with {settings}", request, expected


def requests():
    """Yield (description, request, expected answers)."""
    kg = graph(2000)
    pools, degrees = {"pools": find_pools(kg, "train", kg.train).tables}, {"degree_power": 0.75}
    yield from batch_requests(kg, [{}, pools, degrees, pools | degrees])
    # The number of entities decides how a batch is compacted, and how often a draw is biased.
    for entities in (60_000, 3 * 2**29):
        yield from batch_requests(graph(entities), [{}])
    for size in (1, 2, 53, 4096, 4097, 272_115, 2**32 - 1):
        expected = [shuffled_rows(9, 1, size, size // 2, 999).tobytes()]
        yield f"the order of {size} rows", line("order", 9, size, size // 2, 999), expected
    for size in (*range(70), 1000, 9999):
        data = np.random.default_rng(size).bytes(size)
        yield f"the checksum of {size} bytes", line("checksum", size) + data, [framed(data)[-4:]]


def main(command):
    cases = list(requests())
    given = b"".join(request for _, request, _ in cases)
    output = io.BytesIO(subprocess.check_output(command, input=given))
    for description, _, expected in cases:
        if [output.read(int(output.readline())) for _ in expected] != expected:
            sys.exit(f"{' '.join(command)} gives other bytes for {description}")
    print(f"{len(cases)} batches, orders and checksums have the same bytes")


if __name__ == "__main__":
    main(sys.argv[1:])
