"""Makes the datamodules whose states an archive holds. They read the archive's files."""

import torchkg_data as tkd
from tests.helpers import tokenizer

PAIRS = [{"text": "a cat " * (1 + n % 4), "label": "yes" if n % 3 else "no"} for n in range(9)]

DATAMODULES = {
    "graph": lambda: tkd.KGDataModule("rich.tkg", 6, "subgraph", fanouts=[2], history="all"),
    "pairs": lambda: tkd.PairDataModule(PAIRS, tokenizer("bert-base-cased"), 2, bucket=True),
    "treebank": lambda: tkd.TreebankDataModule(
        "bank.conllu", tokenizer("bert-base-cased"), 1, tags=["upos"]
    ),
    "records": lambda: tkd.TFRecordDataModule("records", None, 2),
}
