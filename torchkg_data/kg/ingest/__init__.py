"""Turns files and tables into a graph, in four stages: locate, read, number and finish.

`pipeline.py` runs the stages. pyarrow is slow to import, so each function imports it on use.
"""
