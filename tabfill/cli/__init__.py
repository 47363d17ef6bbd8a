"""The command line. Its modules import Polars and JAX only inside the commands, so that --help is instant."""
