"""The training datasets of a graph, and the strategies that draw their negatives."""
