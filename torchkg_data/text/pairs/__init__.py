"""Makes the batches of classifiers, rerankers and readers from items of one or more segments."""
