import lightning
import pytest
import torch

import torchkg_data as tkd
from tests.tfrecord.reference import example, example_list, framed, ids_of, numbered, saved


def test_the_inferred_schema_is_shown_and_serves_every_split(tmp_path):
    train = saved(tmp_path / "a", framed(example(x=[1]), example(x=[1, 2])))
    valid = saved(tmp_path / "b", framed(example(x=[3])))
    data = tkd.TFRecordDataModule(train, None, 2, valid=valid)
    assert data.schema == {"x": tkd.VarLenFeature("int64")}
    assert [batch["x"].padded().tolist() for batch in data.val_dataloader()] == [[[3]]]


@pytest.mark.parametrize("names", ["a b c", "x-0-of-3 x-1-of-3 x-2-of-3"])
@pytest.mark.parametrize(
    ("whole", "one"), [("train", "valid"), ("train", "test"), ("valid", "train")]
)
def test_a_folder_or_a_glob_does_not_take_in_another_split(names, whole, one, tmp_path):
    files = [saved(tmp_path / own, framed(*numbered(1, n))) for n, own in enumerate(names.split())]

    def read(paths):
        data = tkd.TFRecordDataModule(schema=None, batch_size=9, **{whole: paths, one: files[1]})
        loaders = {"train": data.train_dataloader(), "valid": data.val_dataloader()}
        return sorted(ids_of(loaders[whole]))

    for paths in (tmp_path, tmp_path / "*"):
        with pytest.raises(tkd.DataError, match="in both train and") as caught:
            read(paths)
        assert read(caught.value.advice[0].arguments[whole]) == [0, 2]
    assert read(files) == [0, 1, 2]


def test_a_trainer_gets_lists_of_ids_that_are_split_by_user(tmp_path):
    records = (example_list({"user": [n % 10]}, [{"t": [b"a"]}] * (n % 4)) for n in range(40))
    data = tkd.TFRecordDataModule(
        saved(tmp_path / "lists", framed(*records)),
        {"user": tkd.FixedLenFeature([], "int64")},
        4,
        valid=0.2,
        split_by="user",
        example_schema={"t": tkd.VarLenFeature("string", vocabulary=["b", "a"])},
        list_size=2,
    )
    users = {True: [], False: []}

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.bag = torch.nn.EmbeddingBag(3, 1, include_last_offset=True)

        def training_step(self, batch, _):
            users[self.training] += batch["user"].tolist()
            return self.bag(*batch["t"].values).view(-1, 2)[batch["list_mask"]].sum()

        validation_step = training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_epochs=1, num_sanity_val_steps=0, **quiet).fit(Model(), data)
    assert (len(users[True]), len(users[False])) == (32, 8)
    assert not set(users[True]) & set(users[False])
