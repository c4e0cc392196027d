"""The rules that turn evidence into a verdict, and the diagnosis of a misfit."""
