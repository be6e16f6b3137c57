"""The web console. It never imports torch, and loads nothing from outside the node."""
