"""Large generated graphs, kept in the scratch folder between runs."""

import numpy as np
import pyarrow as pa
import pyarrow.csv


def skewed_triples(size, entities, relations, seed=0):
    """Triples [size, 3] with power-law degrees: the top 1% of ids takes a fifth of the places."""
    random = np.random.default_rng(seed)
    triples = np.empty((size, 3), np.int32)
    entity_ids, relation_ids = random.permutation(entities), random.permutation(relations)
    for start in range(0, size, 1 << 22):
        part = triples[start : start + (1 << 22)]
        for column, ids in enumerate([entity_ids, relation_ids, entity_ids]):
            part[:, column] = ids[(random.random(len(part)) ** 3 * len(ids)).astype(np.int64)]
    return triples


def write_columns(file, columns, delimiter):
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="none"
    )
    table = pa.table({str(number): column for number, column in enumerate(columns)})
    pyarrow.csv.write_csv(table, file, options)


def skewed_folder(scratch, size=20_000_000):
    """An OpenKE folder with a tenth as many entities as triples, and 1,000 relations."""
    folder = scratch / f"skewed-{size}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        draft.mkdir(exist_ok=True)
        heads, relations, tails = skewed_triples(size, size // 10, 1000).T
        files = {"train2id.txt": ([heads, tails, relations], " ")}
        for name, count in (("entity", size // 10), ("relation", 1000)):
            labels = [f"{name}_{id}" for id in range(count)]
            files[f"{name}2id.txt"] = ([labels, np.arange(count)], "\t")
        for name, (columns, delimiter) in files.items():
            with open(draft / name, "wb") as file:
                file.write(f"{len(columns[0])}\n".encode())
                write_columns(file, columns, delimiter)
        draft.rename(folder)
    return folder
