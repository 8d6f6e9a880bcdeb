"""What a model is told of tools that it has not been shown. It is pure, and needs no SDK."""
