"""The Trainer, on one rank and on two real ones. `make test-transformers-4` runs this file too."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import torchkg_data as tkd
from tests.contract.cases import Squares
from tests.helpers import TORCHRUN, run_python
from torchkg_data.compat.huggingface import Trainer

ROWS = [
    {"a": [1 + n % 7] * (1 + n * n % 9), "b": [2 + n % 5], "label": n % 2, "qid": f"q{n}"}
    for n in range(37)
]
COLLATE = tkd.PairCollator(separators=[[8], [9]], pad_id=0, keys=["a", "b"], keep=["qid"])


def bert():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(
        vocab_size=10, intermediate_size=8, initializer_range=1.0, **sizes
    )
    model = transformers.BertForSequenceClassification(config)

    def refuse_other_keys(model, arguments, keys):
        assert not keys.keys() & {"index", "p_mask", "qid", "truncated", "source", "repeated"}

    model.register_forward_pre_hook(refuse_other_keys, with_kwargs=True)
    return model


def trainer_for(folder, model, train=None, metrics=None, **options):
    quiet = {"use_cpu": True, "report_to": [], "disable_tqdm": True, "save_strategy": "no"}
    arguments = transformers.TrainingArguments(str(folder), **quiet | options)
    return Trainer(model, arguments, train_dataset=train, compute_metrics=metrics)


def datasets():
    first, rest = (tkd.PairDataset(rows, COLLATE, 4) for rows in (ROWS[:9], ROWS[9:]))
    return [
        tkd.PairDataset(ROWS, COLLATE, 5, drop_last=True),
        tkd.PairDataset(ROWS, COLLATE, 5, bucket=True),
        tkd.PairDataset(ROWS, COLLATE, max_tokens=40),
        tkd.PairDataset(ROWS, COLLATE, 64),
        tkd.mix({"first": first, "rest": rest}, temperature=3),
    ]


def check_predictions(folder):
    model, labels = bert().eval(), torch.tensor([row["label"] for row in ROWS])
    inputs = ("input_ids", "token_type_ids", "attention_mask")
    with torch.no_grad():
        logits = model(**{key: COLLATE(ROWS)[key] for key in inputs}).logits
    trainer = trainer_for(folder, model, metrics=lambda found: {"rows": len(found.label_ids)})
    for dataset in datasets():
        found = trainer.predict(dataset)
        np.testing.assert_allclose(found.predictions, logits, atol=1e-4)
        assert found.label_ids.tolist() == labels.tolist()
        figures = trainer.evaluate(dataset)
        loss = torch.nn.functional.cross_entropy(logits, labels).item()
        assert (figures["eval_loss"], figures["eval_rows"]) == (pytest.approx(loss, 1e-4), 37)
    bare = tkd.PairDataset([{k: row[k] for k in ("a", "b", "qid")} for row in ROWS], COLLATE, 5)
    found = trainer_for(folder, model, remove_unused_columns=False).predict(bare)
    np.testing.assert_allclose(found.predictions, logits, atol=1e-4)


def check_resuming(folder, dataset):
    options = {"num_train_epochs": 2, "gradient_accumulation_steps": 2, "learning_rate": 0.01}
    options |= {"save_strategy": "steps", "save_steps": 1}
    (whole := trainer_for(folder, bert(), dataset, **options)).train()
    whole.accelerator.wait_for_everyone()
    steps = whole.state.global_step
    for step in (1, steps // 2, steps - 1):
        resumed = trainer_for(
            folder / "again", bert(), dataset, **options | {"save_strategy": "no"}
        )
        resumed.train(str(folder / f"checkpoint-{step}"))
        torch.testing.assert_close(
            resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0
        )
    with pytest.raises(ValueError, match="data_seed is 42 in the state but 1 here"):
        trainer_for(folder, bert(), dataset, seed=1, **options).train(True)


class Recorder(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.seen = []

    def forward(self, x):
        self.seen += x.tolist()
        return {"loss": super().forward(x[:, None].float()).mean()}


def rows_seen(folder, dataset=None, checkpoint=None, **options):
    dataset = Squares(40, 4) if dataset is None else dataset
    trainer_for(folder, model := Recorder(), dataset, num_train_epochs=2, **options).train(
        checkpoint
    )
    return model.seen


def test_predictions_are_in_the_order_of_the_rows(tmp_path):
    check_predictions(tmp_path)


@pytest.mark.parametrize("number", [2, 4])
def test_a_resumed_run_ends_with_the_same_weights(number, tmp_path):
    check_resuming(tmp_path, datasets()[number])


def test_the_seed_reaches_the_data_and_workers_change_nothing(tmp_path):
    first = rows_seen(tmp_path)
    assert sorted(first[:40]) == sorted(first[40:]) == list(range(40))
    assert first[:40] != first[40:]
    assert first != rows_seen(tmp_path, seed=1) == rows_seen(tmp_path, data_seed=1)
    assert first == rows_seen(tmp_path, dataloader_num_workers=2, remove_unused_columns=False)


def test_a_resumed_run_makes_no_batch_that_it_skips(tmp_path):
    made, whole = [], rows_seen(tmp_path, save_strategy="steps", save_steps=13)
    dataset = Squares(40, 4).map(lambda batch, rng: made.append(1) or batch)
    assert rows_seen(tmp_path, dataset, str(tmp_path / "checkpoint-13")) == whole[13 * 4 :]
    assert len(made) == 7


def test_records_reach_a_model_through_a_collator(tmp_path):
    with tkd.TFRecordWriter(path := tmp_path / "records") as writer:
        for row in ROWS:
            writer.write(row)
    trainer = trainer_for(tmp_path, bert())
    expected = trainer.predict(datasets()[0]).predictions
    trainer.data_collator = COLLATE
    found = trainer.predict(tkd.TFRecordDataset(path, None, 8, shuffle=True))
    np.testing.assert_allclose(found.predictions, expected, atol=1e-4)


@pytest.mark.slow
def test_two_ranks_train_predict_and_resume(tmp_path):
    run_python(*TORCHRUN, "-m", __name__, tmp_path)
    first, second = (pickle.loads((tmp_path / f"{rank}").read_bytes()) for rank in range(2))
    assert sorted(first[:20] + second[:20]) == sorted(first[20:] + second[20:]) == list(range(40))


if __name__ == "__main__":
    check_predictions(output := Path(sys.argv[1]))
    check_resuming(output, datasets()[2])
    (output / str(torch.distributed.get_rank())).write_bytes(pickle.dumps(rows_seen(output)))
