"""TOML to checked stages, parameters and config."""
