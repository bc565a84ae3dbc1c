"""What is added to the loss. Solvers know only `penalty.Penalty`."""
