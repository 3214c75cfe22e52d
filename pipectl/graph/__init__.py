"""A spec and its parameters to edges, argument bindings and a selection of stages."""
