"""A `ToolRouter` in the shape that each model API or framework wants, a module each."""
