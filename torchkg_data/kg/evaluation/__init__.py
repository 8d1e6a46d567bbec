"""Evaluates a model on held-out triples, and asks it for new answers."""
