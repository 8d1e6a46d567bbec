"""`fit` and its models, and the pieces of its step for a model of one's own."""
