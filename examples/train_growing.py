"""Train on a typed table, save, add new rows, and go on: python train_growing.py old.csv new.csv

Both tables have the columns head, head_type, relation, tail, tail_type and confidence. The script
writes the folder `model`, and prints a prediction for some of the new entities.
"""

import sys

import torchkg_data as tkd

if len(sys.argv) != 3:
    sys.exit(__doc__)

kg = tkd.KnowledgeGraph.load(sys.argv[1], types=["head_type", "tail_type"], extra=["confidence"])
model = tkd.fit(kg.split(valid=0, test=0.1), weight="confidence")
print(f"trained: test MRR {model.evaluate(pools='type')['mrr']:.3f}")
model.save("model")

# The rest could run in another process, without the old table.
earlier = tkd.Embeddings.load("model")
grown = earlier.kg.extend(sys.argv[2])
model = tkd.fit(grown, start=earlier)
print(f"trained further: test MRR {model.evaluate(pools='type')['mrr']:.3f}")
model.save("model")

new = dict(grown.train[grown.train[:, 0] >= kg.num_entities, :2].tolist())
heads, relations = grown.entities.labels(list(new)), grown.relations.labels(list(new.values()))
for link in model.predict(head=heads[:3], relation=relations[:3], k=1).to_pylist():
    print("({head}, {relation}, ?) predicted {tail}".format(**link))
