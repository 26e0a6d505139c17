"""The `any2track` command: a module per subcommand, each with a `run(parser, words, started)`."""
