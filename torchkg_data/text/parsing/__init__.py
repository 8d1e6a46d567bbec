"""Makes a dependency parser's batches from sentences, and decodes and scores its predictions."""
