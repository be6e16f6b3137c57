"""Forms that edit the configuration file."""
