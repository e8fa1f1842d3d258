"""What the trained networks share. PyTorch is imported only by the modules that train."""
