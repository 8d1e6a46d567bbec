"""Where the arrays of a load live: in the memory, or on the disk for `KnowledgeGraph.build`."""
