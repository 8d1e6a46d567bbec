"""Settings that would leak held-out triples, or never train on some triples, are refused."""

import numpy as np
import pytest

import torchkg_data as tkd
from tests.helpers import epoch


def advised(error):
    return [advice.arguments for advice in error.value.advice]


def typed(*sizes):
    """Return a graph whose pairs of types have so many triples."""
    facts = [(n, "r", n, f"a{pair}", "b") for pair, size in enumerate(sizes) for n in range(size)]
    options = {"columns": (0, 1, 2), "types": (3, 4)}
    return tkd.KnowledgeGraph.from_labelled(facts, [(0, "r", 1, "a0", "b")], **options)


@pytest.mark.parametrize(
    ("sizes", "options", "cause"),
    [
        ((40, 3), {}, "'a1' to the type 'b'.* too few triples for a chunk of 4 .3 triples"),
        ((8, 4), {"shuffle": False}, "'a1' to the type 'b'.* after the last whole step"),
        ((16, 8), {"shuffle": False, "world_size": 2}, "'a1' to .* after the last whole step"),
    ],
)
def test_a_pair_of_types_that_drop_last_would_never_train_is_refused(sizes, options, cause):
    kg, ranks = typed(*sizes), range(options.get("world_size", 1))
    options = {"chunk_size": 4, "pools": "type", "drop_last": True, "world_size": 1, **options}
    with pytest.raises(tkd.DataError, match=cause) as refusal:
        tkd.SharedSamplingDataset(kg, 8, rank=0, **options)
    for advice in advised(refusal):
        datasets = [tkd.SharedSamplingDataset(kg, 8, rank=n, **options | advice) for n in ranks]
        heads = [b["positives"][:, 0] for own in datasets for _ in range(9) for b in own]
        assert set(kg.types.labels(kg.entity_types[np.concatenate(heads)])) == {"a0", "a1"}


def test_drop_last_may_drop_a_part_of_each_pair_and_only_warns_for_a_validation_loss():
    options = {"chunk_size": 4, "pools": "type", "drop_last": True, "shuffle": False}
    assert len(tkd.SharedSamplingDataset(typed(7, 9), 8, **options)) == 1
    with pytest.warns(tkd.DataWarning, match="too few triples for a chunk"):
        tkd.SharedSamplingDataset(typed(7, 9), 8, split="valid", **options)


@pytest.mark.parametrize("inverses", [False, True])
def test_pools_made_from_the_held_out_triples_are_refused_for_training(inverses, tmp_path):
    kg = tkd.KnowledgeGraph([(0, 0, 4), (1, 0, 5)], [(2, 0, 4)], [(0, 0, 6)], 9)
    kg, path = kg.with_inverses() if inverses else kg, tmp_path / "type_constrain.txt"

    def sampled(pools):
        return epoch(tkd.NormalSamplingDataset(kg, 9, neg_ent=9, pools=pools))

    path.write_text("0 3 0 1 2\n0 3 4 5 6\n")
    with pytest.raises(tkd.DataError, match=r"lists '2' as a head of '0'.*2 such") as refusal:
        sampled(path)
    assert next(iter(tkd.LinkPredictionDataset(kg, pools=path)))["tail_pool"].sum() == 3
    path.write_text("0 2 0 1\n0 2 4 5\n")
    assert sampled(path) == sampled(**advised(refusal)[0])
    path.write_text("0 4 0 1 2 3\n0 3 4 5 6\n")  # A schema knows entity 3, which has no triple.
    assert sampled(path) != sampled("train")


def test_openkes_own_pools_are_refused_for_training(wn18rr, data):
    with pytest.raises(tkd.DataError, match="made from the held-out triples too"):
        tkd.NormalSamplingDataset(wn18rr, 9, pools=data / "kg/WN18RR/type_constrain.txt")
