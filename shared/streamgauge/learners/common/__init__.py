"""Components shared by several learners: example windows, scaling, encoding and neighbour search."""
