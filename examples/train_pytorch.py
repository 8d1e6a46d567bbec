"""Plain PyTorch: python train_pytorch.py GRAPH"""

import sys

import torch
from model import SAMPLING, DistMult

import torchkg_data as tkd

if len(sys.argv) != 2:
    sys.exit(__doc__)

kg = tkd.KnowledgeGraph.load(sys.argv[1])
dataset = tkd.SharedSamplingDataset(kg, 2048, **SAMPLING)
loader = torch.utils.data.DataLoader(dataset, batch_size=None)
model = DistMult(kg)
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

for epoch in range(3):
    for batch in loader:
        loss = model(batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        model.entities.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
