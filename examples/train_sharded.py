"""Split the entity table across ranks: torchrun --nproc-per-node 2 train_sharded.py GRAPH

TorchRec holds the table by rows, and updates it during the backward pass. A compact batch's
`entity_ids` are the lookup. The model is DistMult, as in model.py. docs/large-graphs.md says how to
install TorchRec.
"""

import argparse
import json
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torchrec
from model import SAMPLING
from torchrec.distributed import sharding_plan
from torchrec.distributed.embedding import EmbeddingCollectionSharder
from torchrec.distributed.types import ShardingPlan
from torchrec.optim.apply_optimizer_in_backward import apply_optimizer_in_backward
from torchrec.optim.rowwise_adagrad import RowWiseAdagrad

import torchkg_data as tkd

RATE = 0.15


class ShardedEmbeddings:
    """Each rank has an equal share of the entities, and all the relations."""

    def __init__(self, kg, dimensions):
        self.relations = tkd.EmbeddingTable(2 * kg.num_relations, dimensions, std=1.0)
        self.reciprocal = kg.num_relations
        self.count, ranks = kg.num_entities, dist.get_world_size()
        config = torchrec.EmbeddingConfig(
            name="entities",
            feature_names=["ids"],
            num_embeddings=-(-self.count // ranks) * ranks,
            embedding_dim=dimensions,
            weight_init_min=-0.17,
            weight_init_max=0.17,
        )
        table = torchrec.EmbeddingCollection([config], device=torch.device("meta"))
        apply_optimizer_in_backward(RowWiseAdagrad, table.parameters(), {"lr": RATE})
        sharder, by_rows = EmbeddingCollectionSharder(), {"entities": sharding_plan.row_wise()}
        plan = sharding_plan.construct_module_sharding_plan(
            table, by_rows, sharder, local_size=ranks, world_size=ranks, device_type="cpu"
        )
        torch.manual_seed(1 + dist.get_rank())  # The relations are alike, but the shards are not.
        self.table = torchrec.distributed.DistributedModelParallel(
            table, device=torch.device("cpu"), plan=ShardingPlan({"": plan}), sharders=[sharder]
        )
        [weights] = self.table.state_dict().values()
        self.shard = weights.local_shards()[0].tensor

    def look_up(self, ids):
        """Every rank must make this call, each with its own ids."""
        features = torchrec.KeyedJaggedTensor(["ids"], ids, lengths=torch.tensor([len(ids)]))
        return self.table(features)["ids"].values()

    def query(self, given, relations, side):
        return given * self.relations(relations + self.reciprocal * (side == "head"))

    def step(self, batch):
        side, (heads, relations, tails) = batch["mode"].removesuffix("_batch"), batch["positives"].T
        rows = self.look_up(batch["entity_ids"])
        query = self.query(
            rows.index_select(0, heads if side == "tail" else tails), relations, side
        )
        penalty = 0.05 * query.square().sum(1).mean()
        (tkd.sampled_softmax(query, rows, batch) + penalty).backward()
        self.relations.step()

    def score(self, given, relation, side):
        """Each rank scores the queries of all ranks against its own shard."""
        query = self.query(self.look_up(given), relation, side)
        queries = query.new_empty(dist.get_world_size() * len(query), query.shape[1])
        dist.all_gather_into_tensor(queries, query)
        own = queries @ self.shard.T
        dist.all_to_all_single(scores := torch.empty_like(own), own)
        return torch.cat(scores.split(len(query)), 1)[:, : self.count]

    def state(self):
        """Return tensors that share their memory with the model, so that loading fills them."""
        return {
            "entities": self.table.state_dict(),
            "entity_sums": self.table.fused_optimizer.state_dict(),
            "relations": self.relations.state_dict(),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "graph", help="a graph with a test split; a saved one is shared by the ranks"
    )
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--checkpoint", type=Path, help="a folder to resume from, and to save in")
    parser.add_argument("--stop-after", type=int, help="save and stop after this many steps")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    say = print if dist.get_rank() == 0 else lambda *_: None
    torch.manual_seed(0)
    kg = tkd.KnowledgeGraph.load(options.graph)
    size = 4096 // dist.get_world_size()  # The ranks together get the batch of a single process.
    loader = tkd.SharedSamplingDataset(kg, size, drop_last=True, **SAMPLING).loader()
    embeddings = ShardedEmbeddings(kg, dimensions=64)
    say(f"each rank holds {len(embeddings.shard):,} of {kg.num_entities:,} entities")

    def state():
        return embeddings.state() | {"data": json.dumps(loader.state_dict())}

    if options.checkpoint and (options.checkpoint / ".metadata").exists():
        dcp.load(loaded := state(), checkpoint_id=options.checkpoint)
        loader.load_state_dict(json.loads(loaded["data"]))
        say("resuming at epoch {epoch}, step {step}".format(**loader.state_dict()))
    epochs = range(loader.state_dict()["epoch"], options.epochs)
    batches = (batch for _ in epochs for batch in loader)
    for steps, batch in enumerate(batches, 1):
        embeddings.step(batch)
        if steps == options.stop_after:
            break
    if options.checkpoint:
        dcp.save(state(), checkpoint_id=options.checkpoint)
    figures = tkd.evaluate_link_prediction(embeddings.score, kg, batch_size=256)
    say(f"test MRR {figures['mrr']:.6f}, Hits@10 {figures['hits@10']:.6f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
