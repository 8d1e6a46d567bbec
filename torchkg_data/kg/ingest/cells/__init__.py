"""Gives the cells beside the triples their meaning. Each role of a column has a module."""
