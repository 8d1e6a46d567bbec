"""Joins graphs and text: queries, documents and the judgements between them."""
