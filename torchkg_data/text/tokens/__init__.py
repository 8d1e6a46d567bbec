"""Tokenises texts, cuts and pads their tokens, and deals rows into batches of similar length."""
