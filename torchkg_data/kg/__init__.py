"""Knowledge graphs: their files, and the datasets that sample negatives from them."""
