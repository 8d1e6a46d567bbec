"""Several processes: torchrun --standalone --nproc-per-node 2 train_torchrun.py GRAPH"""

import sys

import torch
from model import SAMPLING, DistMult

import torchkg_data as tkd

if len(sys.argv) != 2:
    sys.exit(__doc__)

torch.distributed.init_process_group("gloo")
kg = tkd.KnowledgeGraph.load(sys.argv[1])
loader = tkd.SharedSamplingDataset(kg, 1024, **SAMPLING).loader()
model = torch.nn.parallel.DistributedDataParallel(DistMult(kg))
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

for epoch in range(3):
    # Keeps the ranks in step even if one of them has peeked at a batch.
    loader.set_epoch(epoch)
    for batch in loader:
        loss = model(batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        model.module.entities.step()  # The ranks exchange the gradients of their rows.
    if torch.distributed.get_rank() == 0:
        print(f"epoch {epoch}: loss {loss.item():.3f}")
torch.distributed.destroy_process_group()
