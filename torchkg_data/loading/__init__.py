"""The contract that every dataset keeps: epochs, workers, ranks and resuming. It knows no task."""
