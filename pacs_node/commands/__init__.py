"""The subcommands. Each is imported only when it is run, so that most never load torch."""
