"""`trial`: runs the variants of a kernel on a GPU, checks their outputs and times them. It needs no query engine."""
