"""What a model is shown on each turn of a conversation, and the tool that searches for more.

The adapters and the proxy are built on this. It needs no framework and no SDK.
"""
