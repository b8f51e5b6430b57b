"""The command line: one file a command, each only parsing and printing."""
