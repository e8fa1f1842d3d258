"""Training with PyTorch: batches, steps, the loop and its checkpoints."""
