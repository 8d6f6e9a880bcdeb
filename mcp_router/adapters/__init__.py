"""Tools in the shape that each model API or agent framework wants, a module each."""
