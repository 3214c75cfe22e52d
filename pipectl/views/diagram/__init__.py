"""A pipeline's stages and edges, drawn in the terminal and for other tools."""
