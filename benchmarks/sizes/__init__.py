"""Each module has `cases(folder, size)`: it builds inputs of size 1 or 10, and names what to time on them."""
