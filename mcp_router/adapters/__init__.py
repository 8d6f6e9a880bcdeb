"""Adapters that offer tools to a model API or an agent framework, with a module for each."""
