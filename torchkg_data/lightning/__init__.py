"""Datamodules that shard, change epochs and resume with no work from the user."""

from torchkg_data._runtime.extras import require

require("lightning", "lightning")
