"""Kernels that summarise blocks, and the cost of a stack of models built from them."""
